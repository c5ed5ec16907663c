"""The instruction meter: the processor's counters where they work, and cachegrind elsewhere."""

import subprocess
import sys
from contextlib import closing
from functools import cache
from typing import Literal

from msgspec import Struct

from steelyard.core.errors import InputError, PlatformError, UnsupportedError
from steelyard.process.cachegrind import valgrind
from steelyard.process.machine import processor

MeterName = Literal["hardware", "cachegrind"]


class Meter(Struct, frozen=True):
    """Counts compare only if they come from equal meters."""

    name: MeterName
    version: str
    """The processor, or Valgrind's release."""

    @property
    def simulates(self) -> bool:
        return self.name == "cachegrind"

    @property
    def slowdown(self) -> float:
        """Roughly how much longer a program takes while it is counted."""
        return 25 if self.simulates else 1

    def __str__(self) -> str:
        return f"{self.name} ({self.version})"


@cache
def find_meter(asked: str = "auto") -> Meter:
    if asked not in ("auto", "hardware", "cachegrind"):
        raise InputError(f"--meter is {asked!r}. Choose from auto, hardware and cachegrind.")
    if sys.platform != "linux":
        raise UnsupportedError("Counting instructions needs Linux. Use a Linux machine.")
    causes = []
    if asked != "cachegrind":
        if (cause := _why_no_counters()) is None:
            return Meter("hardware", processor())
        causes.append(cause)
    if asked != "hardware" and (version := _valgrind_version()):
        return Meter("cachegrind", version)
    advice = "Use --meter cachegrind."
    if asked != "hardware":
        causes.append("Valgrind is not installed")
        advice = "Install it: `apt install valgrind`, `dnf install valgrind` or conda-forge's."
    raise UnsupportedError(f"Instructions cannot be counted: {', and '.join(causes)}. {advice}")


def _why_no_counters() -> str | None:
    from steelyard.process.counters import INSTRUCTIONS, Counter

    try:
        with closing(Counter(0, INSTRUCTIONS)) as counter:
            # Some hypervisors offer a counter that never moves.
            moved = sum(range(10_000)) and counter.read() > 10_000
    except PermissionError:
        return "the processor's counters are not allowed (see kernel.perf_event_paranoid)"
    except (OSError, ValueError, PlatformError):
        moved = False
    return None if moved else "this machine has no hardware counters"


def _valgrind_version() -> str | None:
    try:
        command = [valgrind(), "--command-line-only=yes", "--version"]
        return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
