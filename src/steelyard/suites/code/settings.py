"""The judge's limits and options."""

import math
import os
from typing import Any

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.process.sandbox import Sandbox, SandboxMode
from steelyard.store.home import Home

DEFAULT_KS = (1, 10, 100)
MAX_SAMPLE_CHARACTERS = 1_000_000
DEFAULT_MEMORY_BYTES = 4 << 30
DEFAULT_TASK_TIME_LIMIT_S = 60.0
_LEAST_MEMORY_BYTES = 64 << 20


def _number_from_environment(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip()
    try:
        number = float(text) if text else default
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is {text!r}. Set it to a number, such as {default:.0f}.")
    return number


def _default_memory_bytes() -> int | None:
    limit = int(_number_from_environment("EVALPLUS_MAX_MEMORY_BYTES", DEFAULT_MEMORY_BYTES))
    return None if limit == -1 else limit


def _default_task_time_limit_s() -> float:
    return _number_from_environment("EVALPLUS_TIMEOUT_PER_TASK", DEFAULT_TASK_TIME_LIMIT_S)


class Limits(Struct, frozen=True, kw_only=True):
    """A test gets the larger of `min_time_limit_s` and `gt_time_limit_factor` times the reference's
    CPU time. The base tests and the plus tests each get `task_time_limit_s` in all.
    """

    min_time_limit_s: float = 1.0
    gt_time_limit_factor: float = 4.0
    task_time_limit_s: float = field(default_factory=_default_task_time_limit_s)
    memory_bytes: int | None = field(default_factory=_default_memory_bytes)

    def __post_init__(self) -> None:
        positive: dict[str, Any] = {
            "The minimum time limit (--min-time-limit)": self.min_time_limit_s,
            "The time limit factor (--gt-time-limit-factor)": self.gt_time_limit_factor,
            "The time limit for a task (EVALPLUS_TIMEOUT_PER_TASK)": self.task_time_limit_s,
        }
        for name, value in positive.items():
            if not 0 < value < math.inf:
                raise InputError(f"{name} is {value}. Give a number above 0.")
        if self.memory_bytes is not None and not _LEAST_MEMORY_BYTES <= self.memory_bytes < 1 << 62:
            raise InputError(
                f"The memory limit (EVALPLUS_MAX_MEMORY_BYTES) is {self.memory_bytes} bytes. Give "
                f"at least {_LEAST_MEMORY_BYTES}, which Python needs to start, or -1 for no limit."
            )

    def for_test(self, reference_s: float) -> float:
        return max(self.min_time_limit_s, self.gt_time_limit_factor * reference_s)


class JudgeSettings(Struct, frozen=True, kw_only=True):
    limits: Limits = field(default_factory=Limits)
    base_only: bool = False
    test_details: bool = False
    sandbox: SandboxMode = "on"

    def __post_init__(self) -> None:
        if self.sandbox not in ("on", "none"):
            raise InputError(f"The sandbox is {self.sandbox!r}. Give 'on' or 'none'.")

    def sandbox_for(self, home: Home, hidden: tuple[str, ...]) -> Sandbox:
        memory_bytes = self.limits.memory_bytes
        return Sandbox(
            mode=self.sandbox, memory_bytes=memory_bytes, hidden=(str(home.folder), *hidden)
        )


class Judging(Struct, frozen=True, kw_only=True):
    """How a command runs the judge."""

    settings: JudgeSettings = field(default_factory=JudgeSettings)
    workers: int | None = None
    refresh: bool = False
    """Judge again, ignoring cached verdicts."""
