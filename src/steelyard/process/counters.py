"""The processor's own counters, through perf_event_open."""

import ctypes
import os
import struct
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import PlatformError


class Event(NamedTuple):
    type: int
    config: int


CYCLES, INSTRUCTIONS = Event(0, 0), Event(0, 1)

_ATTRIBUTES = struct.Struct("IIQQQQQ16x")  # the first version of perf_event_attr
_READING = struct.Struct("QQQ")
_WITH_TIMES = 0b11
_DISABLED, _INHERIT, _USER_ONLY, _ENABLE_ON_EXEC = 1, 1 << 1, 0b11 << 5, 1 << 12
_CLOSE_ON_EXEC = 8
_LEAST_SHARE_COUNTED = 0.999
_KINDS_OF_CORE = Path("/sys/bus/event_source/devices")

_libc = ctypes.CDLL(None, use_errno=True)


class Counter:
    """Counts in user space, for a process and the threads and children that it starts from now on.

    Only the process that opened a counter can stop or reset it. Raises OSError where there is none.
    """

    def __init__(self, pid: int, event: Event, *, from_exec: bool = False) -> None:
        from seccompy import syscall_nr

        flags = _INHERIT | _USER_ONLY | (_DISABLED | _ENABLE_ON_EXEC if from_exec else 0)
        self._descriptors: list[int] = []
        for config in _configs(event):
            attributes = _ATTRIBUTES.pack(
                event.type, _ATTRIBUTES.size, config, 0, 0, _WITH_TIMES, flags
            )
            arguments = map(ctypes.c_long, (pid, -1, -1, _CLOSE_ON_EXEC))
            descriptor = _libc.syscall(syscall_nr("perf_event_open"), attributes, *arguments)
            if descriptor < 0:
                error = ctypes.get_errno()
                self.close()
                raise OSError(error, os.strerror(error))
            self._descriptors.append(descriptor)

    def read(self) -> int:
        readings = [_READING.unpack(os.read(each, _READING.size)) for each in self._descriptors]
        counts, enabled_ns, counted_ns = zip(*readings, strict=True)
        if sum(counted_ns) < _LEAST_SHARE_COUNTED * max(enabled_ns):
            raise PlatformError(
                "Another program took the processor's counters for part of a run. Stop any "
                "profiler, or use --meter cachegrind."
            )
        return sum(counts)

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())


def _configs(event: Event) -> list[int]:
    """A hybrid processor has a counter for each kind of core, and a process may use them all."""
    kinds = sorted(_KINDS_OF_CORE.glob("*/cpus")) if event.type == INSTRUCTIONS.type else []
    hybrid = [int(path.with_name("type").read_text()) << 32 | event.config for path in kinds]
    return hybrid if len(hybrid) > 1 else [event.config]
