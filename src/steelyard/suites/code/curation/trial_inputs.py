"""Turns what a generator returned into an input with its right answer, or says why not."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.process.meter import Meter
from steelyard.store.rows import MAX_ROW_CHARACTERS, Row, check_nesting
from steelyard.suites.code.arguments import restored
from steelyard.suites.code.calls import call_each
from steelyard.suites.code.contracts import contract_program, has_contract
from steelyard.suites.code.efficiency.counting import Profiler
from steelyard.suites.code.execution import Stopped
from steelyard.suites.code.expected import Expected
from steelyard.suites.code.tasks import Task

GENERATOR = "perf_input_gen"

_MOST_MB = 64
# Seconds and megabytes. The paper's would take days under a simulator.
_USUAL_BOUNDS = {"hardware": (20.0, _MOST_MB), "cachegrind": (0.01, 0.5)}
_LEAST_PREPARING_S = 5.0
_STARTING_S = 0.1
_ROW_OVERHEAD = 10_000


class Bounds(Struct, frozen=True):
    time_limit_s: float
    """For one call, of the task's own solution or of any other, in native CPU time."""
    input_bytes: int

    @property
    def stop_s(self) -> float:
        """When to stop a process, which also has to start and to hand its answer over."""
        return 1.5 * self.time_limit_s + _STARTING_S

    def beside(self, sources: list[str]) -> "Bounds":
        """Leaves room in the dataset's row for any of these as references."""
        room = MAX_ROW_CHARACTERS - len(json.dumps(sources)) - _ROW_OVERHEAD
        return replace(self, input_bytes=min(self.input_bytes, room))


def bounds_for(meter: Meter, time_limit_s: float | None, input_mb: float | None) -> Bounds:
    usual_s, usual_mb = _USUAL_BOUNDS[meter.name]
    time_limit_s = usual_s if time_limit_s is None else time_limit_s
    input_mb = usual_mb if input_mb is None else input_mb
    if not 0 < time_limit_s < 1e6:
        raise InputError(f"--time-limit is {time_limit_s}. Give seconds, above 0.")
    if not 0 < input_mb <= _MOST_MB:
        raise InputError(f"--max-input-mb is {input_mb}. Give more than 0, up to {_MOST_MB}.")
    return Bounds(time_limit_s, round(input_mb * 1e6))


class Unusable(Exception):
    """An input cannot be kept. The message says why, as a clause."""


class TooSlow(Unusable):
    pass


class Hung(Unusable):
    """A generator or a contract used all of its time."""


class Generator(NamedTuple):
    name: str
    arguments: Callable[[int], Any]


class TrialInput(NamedTuple):
    generator: str
    scale: int
    text: str
    """The argument list, as JSON."""
    expected: Expected


class TrialInputs:
    """The contract and the solution see the arguments as `code perf` will read them back."""

    def __init__(self, profiler: Profiler, task: Task, bounds: Bounds) -> None:
        self._profiler, self._bounds = profiler, bounds
        self._task = replace(task, base_input=[], plus_input=[])

    def generator(self, name: str, source: str) -> Generator:
        return Generator(
            name, lambda scale: self._call("the generator", source, GENERATOR, [scale])
        )

    def make(self, generator: Generator, scale: int) -> TrialInput:
        task, bounds = self._task, self._bounds
        text = as_json(generator.arguments(scale))
        if len(json.dumps(text)) > bounds.input_bytes:  # a row holds it as a JSON string
            raise Unusable("the input passed --max-input-mb")
        arguments = json.loads(text)
        try:
            check_nesting(Row("the input", {}), [arguments])
            (typed,) = restored(task.task_id, [arguments])
        except (InputError, TypeError, ValueError, AttributeError) as error:
            raise Unusable(f"the input cannot be read back from JSON ({error})") from None
        if self._contract:
            self._call("the contract", self._contract, task.entry_point, typed)
        return TrialInput(generator.name, scale, text, self._expected(arguments))

    @cached_property
    def _contract(self) -> str | None:
        try:
            return contract_program(self._task) if has_contract(self._task) else None
        except InputError as error:
            raise Unusable(str(error)) from None

    def _expected(self, arguments: list[Any]) -> Expected:
        outputs, bounds = self._profiler.outputs, self._bounds
        try:
            found = outputs.trial(replace(self._task, base_input=[arguments]), bounds.stop_s)
        except Stopped as stop:
            kind = TooSlow if stop.failure.kind == "time" else Unusable
            raise kind(f"the task's own solution failed ({stop})") from None
        if found.times_s[0] > bounds.time_limit_s:
            raise TooSlow("the task's own solution passed --time-limit")
        if sum(map(len, outputs.parts(found, 0))) > bounds.input_bytes:
            raise Unusable("the answer passed --max-input-mb")
        return found

    def _call(self, role: str, source: str, entry_point: str, arguments: list[Any]) -> Any:
        launcher, sandbox = self._profiler.launcher, self._profiler.sandbox
        limit_s = max(_LEAST_PREPARING_S, self._bounds.stop_s)
        (called,) = call_each(launcher, sandbox, source, entry_point, [arguments], limit_s)
        if called.failure:
            kind = Hung if called.failure.kind == "time" else Unusable
            raise kind(f"{role} failed ({called.failure.message})")
        return called.value


def as_json(arguments: Any) -> str:
    """Tuples, sets and complex numbers are written as MBPP+ writes them."""
    if type(arguments) not in (list, tuple):
        raise Unusable(f"the generator returned {type(arguments).__name__}, not an argument list")
    try:
        text = json.dumps(arguments, separators=(",", ":"), default=_stand_in)
        if "{" in text:
            _check_keys(arguments)
    except (TypeError, ValueError, RecursionError) as error:
        raise Unusable(f"JSON cannot hold the input ({error})") from None
    return text


def _stand_in(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, complex):
        return str(value)
    raise TypeError(f"it has a value of type {type(value).__name__}")


def _check_keys(value: Any) -> None:
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("it has a key that is not text")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            _check_keys(each)
