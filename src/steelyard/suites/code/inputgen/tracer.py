"""Runs in the sandbox, around a reference or a contract: counts its steps and notes its path.

A limit in steps, unlike one in seconds, keeps the same inputs on every machine.
"""

import sys
from collections.abc import Callable
from hashlib import blake2b
from types import FrameType, ModuleType
from typing import Any

from steelyard.suites.code.harness import MAX_FRAME_BYTES, VIEWS
from steelyard.suites.code.values import encode

_FILENAME = "task.py"
_LINES = 1 << 20


class _OutOfSteps(BaseException):
    pass


def traced(source: str, entry_point: str, view: str | None, most_steps: int) -> Callable[..., Any]:
    """The function returns an `Observation`'s fields. With `most_steps` 0 it traces nothing."""
    module = sys.modules["task"] = ModuleType("task")
    exec(compile(source, _FILENAME, "exec", dont_inherit=True), module.__dict__)
    function = module.__dict__[entry_point]
    branches: set[int] = set()
    steps = last = 0

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal steps, last
        line = frame.f_lineno or 0
        branches.add(last * _LINES + line)
        steps, last = steps + 1, line
        if steps > most_steps:
            raise _OutOfSteps
        return on_line

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        return on_line if frame.f_code.co_filename == _FILENAME else None

    def observe(*arguments: Any) -> list[Any]:
        nonlocal steps, last
        steps = last = 0
        branches.clear()
        try:
            sys.settrace(on_call if most_steps else None)
            try:
                value = function(*arguments)
            finally:
                sys.settrace(None)
            value = VIEWS[view](value) if view else value
            content = encode(value)
        except _OutOfSteps:
            return ["slow", steps]
        except Exception as error:
            return ["failed", steps, f"{type(error).__name__}: {error}"[:200]]
        if steps > most_steps:  # the program caught the exception that was to stop it
            return ["slow", steps]
        if len(content) > MAX_FRAME_BYTES:
            return ["large", steps]
        return ["returned", steps, _sort_of(value), sorted(branches), blake2b(content).digest()[:8]]

    return observe


def _sort_of(value: Any) -> str:
    """Tells outputs apart roughly, for the references that take one path whatever they get."""
    kind = type(value).__name__
    if isinstance(value, int | float):
        return f"{kind} {(value > 0) - (value < 0)} {abs(value) > 1}"
    return f"{kind} {min(len(value), 3)}" if hasattr(value, "__len__") else kind
