"""How much memory a process holds. Only Linux tells; elsewhere nothing is measured."""

import os
import time
from contextlib import suppress
from pathlib import Path

_RESET_PEAK = b"5"
_TOO_QUICK_TO_GROW_S = 0.0002
_TRUSTED_FOR_S = 0.002


def resident_bytes(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def be_killed_first() -> None:
    """When the machine runs out of memory, let this process go before its parent."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_bytes(b"500")


class PeakMeter:
    """This process's peak resident memory during each call, read only where it may have moved."""

    def __init__(self) -> None:
        self._reset_at = 0.0
        self._peak: int | None = None
        self._files: tuple[int, int] | None = None
        with suppress(OSError):
            status = os.open("/proc/self/status", os.O_RDONLY)
            self._files = os.open("/proc/self/clear_refs", os.O_WRONLY), status

    def start(self) -> None:
        if self._files and (now := time.monotonic()) - self._reset_at > _TRUSTED_FOR_S:
            os.write(self._files[0], _RESET_PEAK)
            self._reset_at, self._peak = now, None

    def peak_bytes(self, wall_s: float) -> int | None:
        if self._files and (self._peak is None or wall_s > _TOO_QUICK_TO_GROW_S):
            status = os.pread(self._files[1], 8192, 0)
            self._peak = int(status.partition(b"VmHWM:")[2].split(None, 1)[0]) << 10
        return self._peak
