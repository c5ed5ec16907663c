"""Times several commands in interleaved rounds, so that the machine's drift falls on them alike."""

import random
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import IO, NamedTuple

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.process.launch import Command, Launcher, Measured
from steelyard.process.machine import physical_cores
from steelyard.process.outputs import first_difference

MAX_ROUNDS = 100_000


class Schedule(Struct, frozen=True, kw_only=True):
    rounds: int | None = None
    """The most. By default, as many as the time allows."""
    time_s: float | None = None
    """No round starts after this, once there have been `least_rounds`."""
    least_rounds: int = 3
    warm_up: int = 0
    timeout_s: float = 600.0
    pinned: bool = True

    def __post_init__(self) -> None:
        if self.rounds is not None and not 1 <= self.rounds <= MAX_ROUNDS:
            raise InputError(f"--repeats is {self.rounds}. Give 1 to {MAX_ROUNDS:,}.")
        for flag, seconds in ("--max-time", self.time_s), ("--timeout", self.timeout_s):
            if seconds is not None and not 0 < seconds < 1e7:
                raise InputError(f"{flag} is {seconds}. Give seconds, above 0.")
        if self.warm_up < 0:
            raise InputError(f"--warmup is {self.warm_up}. Give 0 or more.")

    @property
    def cores(self) -> list[int]:
        return physical_cores() if self.pinned else []


class Agreement(NamedTuple):
    """Every output must match the first that any command gives, in the order of the commands."""

    tolerance: float | None = None


class Timings(Struct):
    runs: dict[str, list[Measured]]
    """Of the commands that never failed. Their nth runs are from the same round."""
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def rounds(self) -> int:
        return len(next(iter(self.runs.values()), ()))

    def wall_s(self, name: str) -> list[float]:
        return [run.wall_s for run in self.runs[name]]


class Runner:
    """Runs commands one at a time, and verifies each output after its clock has stopped."""

    def __init__(
        self, schedule: Schedule, agreement: Agreement | None, *, any_status: bool = False
    ) -> None:
        self.schedule, self._agreement, self._any_status = schedule, agreement, any_status
        self.standard: str | None = None
        """The command whose output the others are held to."""
        self._held = ExitStack()
        self._launcher = self._held.enter_context(closing(Launcher()))
        self._cores = schedule.cores
        self._expected, self._got = (self._held.enter_context(_output_file()) for _ in range(2))

    def run(
        self,
        name: str,
        command: Command,
        slowdown: float = 1,
        before: Callable[[int], None] = lambda pid: None,
    ) -> tuple[Measured, str | None]:
        """With what went wrong, if anything did."""
        output: IO[bytes] = self._got if self.standard else self._expected
        timeout_s = slowdown * self.schedule.timeout_s
        kept = self._agreement and output
        run = self._launcher.measure(command, timeout_s, kept, self._cores, before)
        if run.failure and not (self._any_status and run.status is not None):
            return run, run.failure
        if not self._agreement:
            return run, None
        # The first output meets itself, which only a NaN fails.
        with _reopened(output) as got, _reopened(self._expected) as expected:
            difference = first_difference(got, expected, self._agreement.tolerance)
        self._got.truncate(0)  # or the kernel would write it to disk during the next run
        if difference is None:
            self.standard = self.standard or name
            return run, None
        whose = "its first run's" if self.standard in (name, None) else f"that of {self.standard}"
        return run, f"gave an output other than {whose}: {difference}"

    def close(self) -> None:
        self._held.close()


def _reopened(file: IO[bytes]) -> IO[bytes]:
    """With a position of its own."""
    return open(f"/proc/self/fd/{file.fileno()}", "rb")


def _output_file() -> IO[bytes]:
    return tempfile.TemporaryFile(buffering=0)


def in_rounds(
    runner: Runner,
    commands: Mapping[str, Command],
    enough: Callable[[Timings], bool] = lambda timings: False,
) -> Timings:
    """Each round runs every command once, in a new random order. One that fails drops out."""
    schedule, chance = runner.schedule, random.Random()
    timings = Timings({name: [] for name in commands})
    started_at = time.monotonic()
    for number in range(-schedule.warm_up, schedule.rounds or MAX_ROUNDS):
        order = chance.sample(list(timings.runs), len(timings.runs))
        if number == -schedule.warm_up:  # so that the first command sets the standard
            order = list(timings.runs)
        for name in order:
            run, failure = runner.run(name, commands[name])
            if failure:
                timings.failures[name] = failure
                del timings.runs[name]
            elif number >= 0:
                timings.runs[name].append(run)
        late = schedule.time_s and time.monotonic() - started_at > schedule.time_s
        late = late and number + 1 >= schedule.least_rounds
        if not timings.runs or (number >= 0 and enough(timings)) or late:
            break
    return timings
