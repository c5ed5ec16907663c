"""In a worker: runs a candidate on one input. Whatever goes wrong is that trial's answer."""

import time
import typing
from collections.abc import Callable
from inspect import signature
from typing import Any

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import CandidateError, FailureKind
from steelyard.core.wording import shortened
from steelyard.engine.calling import Stage, users_traceback
from steelyard.engine.plan import StoredProgram

_MAX_MESSAGE_CHARACTERS = 1000


def failed(kind: FailureKind, message: str, traceback: str = "") -> str:
    """An `Answer.error`."""
    return to_json(CandidateError(kind, shortened(message, _MAX_MESSAGE_CHARACTERS), traceback))


class Candidate:
    def __init__(self, program: StoredProgram) -> None:
        self._stage = Stage("candidate", program)
        self._parse, self._check = _converters(self._stage)

    def answer(self, item_id: str, item_input: Any) -> Answer:
        try:
            request = self._parse(to_json(item_input))
        except ValueError as error:
            raise InputError(
                f"The item {item_id} does not fit the input type of {self._stage.title[4:]}: "
                f"{_problems(error)}."
            ) from None
        value = error_text = None
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        try:
            output = self._stage(request)
        except BaseException as error:
            kind: FailureKind = "memory" if isinstance(error, MemoryError) else "exception"
            error_text = failed(kind, f"{type(error).__name__}: {error}", users_traceback(error))
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        if error_text is None:
            try:
                value = to_json(self._check(output))
            except (TypeError, ValueError, RecursionError) as error:
                message = f"returned an invalid {type(output).__name__}: {_problems(error)}"
                error_text = failed("invalid_output", message)
        return Answer(value, error_text, self._stage.folder.collect(), wall_s, cpu_s)


def _converters(stage: Stage) -> tuple[Callable[[str], Any], Callable[[Any], Any]]:
    """From JSON text to the annotated input, and a check of the annotated output."""
    parameters = list(signature(stage.function).parameters)
    if not parameters:
        raise InputError(f"{stage.title} takes no argument. It must take an item's input.")
    hints = typing.get_type_hints(stage.function, include_extras=True)
    parse: Callable[[str], Any] = from_json
    if parameters[0] in hints:
        parse = _adapter(hints[parameters[0]]).validate_json
    if "return" not in hints:
        return parse, lambda output: output
    validate = _adapter(hints["return"]).validate_python
    return parse, lambda output: validate(output, strict=True)


def _adapter(annotation: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(annotation).validator


def _problems(error: Exception) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(
        ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
        for problem in error.errors()[:3]
    )
