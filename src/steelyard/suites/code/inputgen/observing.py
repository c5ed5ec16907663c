"""Runs a task's contract and reference on inputs, in the sandbox, and says what each did."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.process.sandbox import Sandbox
from steelyard.suites.code.arguments import restored
from steelyard.suites.code.calls import Called, call_each
from steelyard.suites.code.contracts import contract_program, has_contract
from steelyard.suites.code.execution import Launcher
from steelyard.suites.code.inputgen.set_order import with_sets_reversed
from steelyard.suites.code.oracles import oracle_for
from steelyard.suites.code.tasks import Task

# For the work that steps do not count, such as one enormous power.
_LIMIT_S = 0.5
_STEPS_IN_THE_LIMIT = 500_000


class Observation(Struct, frozen=True, array_like=True):
    outcome: Literal["returned", "failed", "slow", "large"]
    steps: int
    detail: str = ""
    """The error, or the sort of value that was returned."""
    branches: tuple[int, ...] = ()
    """Each step from one line to another that was taken."""
    digest: bytes = b""
    """Of the value."""

    @property
    def returned(self) -> bool:
        return self.outcome == "returned"


class Observer:
    """Inputs are argument lists as JSON text, so no two share a value that a call could change."""

    def __init__(self, launcher: Launcher, sandbox: Sandbox, task: Task) -> None:
        self._launcher, self._sandbox, self._task = launcher, sandbox, task

    def contract(self, inputs: Sequence[str], most_steps: int) -> list[Observation]:
        if self._contract is None:
            return [Observation("returned", 0)] * len(inputs)
        return self._observe(self._contract, None, inputs, most_steps)

    def reference(self, inputs: Sequence[str], most_steps: int) -> list[Observation]:
        task = self._task
        view = oracle_for(task.task_id, task.entry_point).reference_view
        return self._observe(task.prompt + task.canonical_solution, view, inputs, most_steps)

    def depend_on_set_order(self, inputs: Sequence[str]) -> list[bool]:
        """For inputs on which the reference returns. A right solution may differ on these."""
        task = self._task
        source = task.prompt + task.canonical_solution
        turned = with_sets_reversed(source)
        if turned is None or oracle_for(task.task_id, task.entry_point).reference_view:
            return [False] * len(inputs)
        typed = restored(task.task_id, list(map(json.loads, inputs)))
        forward, backward = (
            list(call_each(self._launcher, self._sandbox, each, task.entry_point, typed, _LIMIT_S))
            for each in (source, turned)
        )
        return list(map(_differ, forward, backward))

    @cached_property
    def _contract(self) -> str | None:
        return contract_program(self._task) if has_contract(self._task) else None

    def _observe(
        self, source: str, view: str | None, inputs: Sequence[str], most_steps: int
    ) -> list[Observation]:
        settings = source, self._task.entry_point, view, most_steps
        program = f"{_tracer_source()}\nobserve = traced{settings!r}\n"
        typed: dict[int, list[Any]] = {}
        for position, text in enumerate(inputs):
            with suppress(TypeError, ValueError, AttributeError, OverflowError):
                (typed[position],) = restored(self._task.task_id, [json.loads(text)])
        calls = call_each(
            self._launcher, self._sandbox, program, "observe", list(typed.values()), _LIMIT_S
        )
        found = dict(zip(typed, map(self._observation, calls), strict=True))
        untyped = Observation("failed", 0, "the arguments lack the types of that MBPP+ task")
        return [found.get(position, untyped) for position in range(len(inputs))]

    def _observation(self, called: Called) -> Observation:
        if (failure := called.failure) is None:
            return msgspec.convert(called.value, Observation)
        if failure.test is None:
            raise InputError(
                f"The reference solution of {self._task.task_id} failed to load: "
                f"{failure.message}. Fix the task."
            )
        outcome: Any = "slow" if failure.kind == "time" else "failed"
        return Observation(outcome, _STEPS_IN_THE_LIMIT, failure.message)


def _differ(one: Called, other: Called) -> bool:
    """By value, as a set or a dictionary is the same in any order, and NaN by its text."""
    if one.failure or other.failure:
        return False
    return bool(one.value != other.value) and repr(one.value) != repr(other.value)


def as_text(arguments: list[Any]) -> str:
    return json.dumps(arguments, separators=(",", ":"))


@cache
def _tracer_source() -> str:
    return files(__package__).joinpath("tracer.py").read_text()
