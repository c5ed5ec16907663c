"""In a worker: holds a candidate's input and output to the types that it declares."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

from msgspec import Struct, msgpack

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import to_json
from steelyard.core.program import declaration_of
from steelyard.core.wording import printable
from steelyard.engine.calling import load, required_parameters, worker_home
from steelyard.engine.items import InputFiles, item_from
from steelyard.engine.plan import Plan


class Signature:
    """Both conversions raise ValueError for a value that does not fit."""

    def __init__(self, title: str, function: Callable[..., Any]) -> None:
        parameters = required_parameters(function)
        if not 1 <= len(parameters) <= (2 if declaration_of(function).setup else 1):
            raise InputError(
                f"{title} takes {len(parameters)} arguments. It must take an item's input and, "
                "only if it has a setup, what that returns."
            )
        try:
            self._input = _validator(function, parameters[0].annotation)
            self._output = _validator(function, inspect.signature(function).return_annotation)
        except Exception as error:
            reason = str(error).partition(". ")[0]
            raise InputError(f"{title} has a type that cannot be used: {reason}.") from None

    def request(self, item_input: Any) -> Any:
        return self._input.validate_json(to_json(item_input)) if self._input else item_input

    def output_json(self, output: Any) -> str:
        if self._output is None:
            return to_json(output)
        try:
            return to_json(self._output.validate_python(output, strict=True))
        except ValueError:
            # A NumPy integer is as good as an int, and a dict as good as the model that it fits.
            return to_json(self._output.validate_json(to_json(output), strict=True))


def _validator(function: Any, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty or annotation is Any:
        return None
    while isinstance(function, functools.partial):
        function = function.func
    defining = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    namespace = getattr(defining, "__globals__", {})
    resolved = typing.get_type_hints(holder, namespace, namespace, include_extras=True)["value"]
    from pydantic import TypeAdapter

    return TypeAdapter(resolved).validator


def problems(error: Exception) -> str:
    """A validation error in one line."""
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(
        ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
        for problem in error.errors()[:3]
    )


class Misfit(Struct, frozen=True, array_like=True):
    item_id: str
    problem: str


class InputCheck:
    """Takes lines of a dataset, and returns a list of `Misfit`. It runs no `setup`."""

    def __init__(self, settings: bytes) -> None:
        plan = Plan.from_text(settings)
        assert plan.candidate
        title = f"The candidate {plan.candidate.name}"
        self._signature = Signature(title, load(title, plan.candidate, plan.folder)[0])
        self._files = InputFiles(worker_home())

    def __call__(self, unit: bytes, note: object) -> bytes:
        misfits = []
        for line in unit.split(b"\n"):
            item = item_from(line, self._files)
            try:
                self._signature.request(item.input)
            except Exception as error:
                misfits.append(Misfit(item.id, printable(problems(error))))
        return msgpack.encode(misfits)
