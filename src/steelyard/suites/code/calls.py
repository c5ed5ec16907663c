"""Calls an untrusted program on some inputs, in the sandbox, and brings back what it returns."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from steelyard.process.sandbox import Sandbox
from steelyard.process.watch import Allowance, Budget
from steelyard.suites.code import harness
from steelyard.suites.code.execution import (
    Execution,
    Job,
    Launcher,
    Run,
    Stopped,
    control_frame,
    reported_failure,
)
from steelyard.suites.code.values import PART_LENGTHS, NotPlain, decode
from steelyard.suites.code.verdict import Failure

MAX_VALUE_BYTES = 64 << 20
"""The most that one value may take, encoded."""

_LOAD_LIMIT_S = 10.0
_ENCODING_LIMIT_S = 30.0
_INTERVAL_S = 0.01


class Called(NamedTuple):
    value: Any
    """Plain data, or None after a failure."""
    failure: Failure | None = None
    """Its `test` is the input's position, or None if the program failed to load."""


def call_each(
    launcher: Launcher,
    sandbox: Sandbox,
    source: str,
    entry_point: str,
    inputs: list[list[Any]],
    limit_s: float,
) -> Iterator[Called]:
    """One result for each argument list, in order. Each call has `limit_s` of CPU time.

    Calls share a process until one hangs or dies. A program that fails to load fails every call.
    A value that is not plain data, or passes `MAX_VALUE_BYTES`, is a `wrong_answer`.
    """
    job = Job(source, None, entry_point, None, keep_going=True)
    packed, test = harness.packed_inputs(inputs), 0
    while test < len(inputs):
        with launcher.start(sandbox, job, [Run(packed, test)], _INTERVAL_S) as execution:
            if failure := _load_failure(execution):
                yield from [Called(None, failure)] * (len(inputs) - test)
                return
            alive = True
            while alive and test < len(inputs):
                try:
                    value, failure = _next_result(execution, limit_s)
                except Stopped as stop:
                    value, failure, alive = None, stop.failure, False
                yield Called(value, failure and replace(failure, test=test))
                test += 1


def _load_failure(execution: Execution) -> Failure | None:
    try:
        frame = execution.next_frame(Allowance(_LOAD_LIMIT_S, 0), Budget(_LOAD_LIMIT_S + 1))
        return None if frame == harness.LOADED else reported_failure(control_frame(frame)[1])
    except Stopped as stop:
        return stop.failure


def _next_result(execution: Execution, limit_s: float) -> Called:
    limits = Allowance(limit_s, _ENCODING_LIMIT_S), Budget(float("inf"))
    code, content = control_frame(execution.next_frame(*limits))
    if code == harness.ERROR:
        return Called(None, reported_failure(content))
    parts = [content]
    if code == harness.DIGEST:
        parts, size = [], 0
        try:
            for part in execution.parts(content, MAX_VALUE_BYTES, *limits):
                if (size := size + len(part)) > MAX_VALUE_BYTES:
                    break
                parts.append(part)
        except Stopped as stop:
            if stop.failure.kind != "wrong_answer":
                raise
            size = MAX_VALUE_BYTES + 1
        if size > MAX_VALUE_BYTES:
            raise Stopped("wrong_answer", f"returned more than {MAX_VALUE_BYTES >> 20} MiB")
    try:
        return Called(_joined([decode(part) for part in parts]))
    except NotPlain as error:
        return Called(None, Failure("wrong_answer", f"returned {error}"))


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    kinds = set(map(type, parts))
    if len(kinds) != 1 or (kind := kinds.pop()) not in PART_LENGTHS:
        raise NotPlain("a value whose parts do not fit together")
    return kind().join(parts) if kind in (str, bytes) else kind(chain.from_iterable(parts))
