"""Time limits for a child that works in steps, enforced from outside.

Limits count CPU time. Time spent waiting counts only while the child has no wish to run, so a busy
machine uses up neither.
"""

import time
from typing import Literal, NamedTuple, Protocol

_WAITING_GRACE_S = 3.0


class Watched(Protocol):
    def cpu_s(self) -> float: ...

    def wants_cpu(self) -> bool: ...

    def exceeded_cap(self) -> str | None: ...


class Allowance(NamedTuple):
    """CPU seconds for one step: for its own work, and for overhead that is not charged to it."""

    work_s: float
    overhead_s: float


class Overrun(Exception):
    """The child passed a limit. The message completes a sentence that starts with its name."""

    def __init__(self, what: Literal["step", "total", "overhead", "cap"], message: str) -> None:
        super().__init__(message)
        self.what = what


class Budget:
    """Time for a series of steps, which may be spread over several children."""

    def __init__(self, limit_s: float) -> None:
        self.limit_s = limit_s
        self.work_s = self.waiting_s = self.overhead_s = 0.0


class Watch:
    """Reads a child's clocks. A step is stopped within two intervals of its limit, never early."""

    def __init__(self, child: Watched, interval_s: float) -> None:
        self.interval_s = interval_s
        self._child = child
        self._cpu_s = 0.0
        self._checked_at = time.monotonic()
        self.next_step()

    def next_step(self) -> None:
        self._work_s = self._waiting_s = self._overhead_s = 0.0
        self._step_is_new = True

    def due_in_s(self) -> float:
        return self._checked_at + self.interval_s - time.monotonic()

    def check(self, allowance: Allowance, budget: Budget, *, in_overhead: bool) -> None:
        """Charge the time since the last check, and raise `Overrun` if it was too much."""
        now, cpu_s = time.monotonic(), self._child.cpu_s()
        used_s = cpu_s - self._cpu_s
        # After a long gap, such as a suspended machine, the child's state says little about it.
        idle_s = min(now - self._checked_at, 10 * self.interval_s) - used_s
        if idle_s < self.interval_s / 4 or self._child.wants_cpu():
            idle_s = 0.0
        work_s, overhead_s = (0.0, used_s) if in_overhead else (used_s, 0.0)
        self._cpu_s, self._checked_at = cpu_s, now

        budget.work_s += work_s
        budget.overhead_s += overhead_s
        budget.waiting_s += idle_s
        if not self._step_is_new:  # part of that interval belonged to the step before
            self._work_s += work_s
            self._overhead_s += overhead_s
            self._waiting_s += idle_s
        self._step_is_new = False

        if self._work_s > allowance.work_s:
            raise Overrun("step", f"used more than {allowance.work_s:.3g} s of CPU time")
        if self._waiting_s > allowance.work_s + _WAITING_GRACE_S:
            raise Overrun("step", f"slept or waited for more than {self._waiting_s:.3g} s")
        if max(budget.work_s, budget.waiting_s - _WAITING_GRACE_S) > budget.limit_s:
            raise Overrun("total", f"took more than {budget.limit_s:.3g} s for all the tests")
        if self._overhead_s > allowance.overhead_s or budget.overhead_s > max(60, budget.limit_s):
            raise Overrun("overhead", "returned a value that is too large to hand over")
        if cap := self._child.exceeded_cap():
            raise Overrun("cap", cap)
