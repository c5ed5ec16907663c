"""What a confined command's processes use together, read from /proc."""

import os
from contextlib import suppress
from pathlib import Path

from steelyard.process import sandbox as caps
from steelyard.process.scratch import Scratch

MAX_PROCESSES = 32
OUT_OF_MEMORY = "used too much memory"

# This also counts files that were deleted but are still held, which the folder does not show.
_MAX_WRITTEN_BYTES = 1 << 30
# Fields of /proc/PID/stat, counted after the name.
_STATE, _TIMES, _THREADS, _RESIDENT = 0, slice(11, 15), 17, 21


class Group:
    """For `Watch`, which asks for `cpu_s` first at each check."""

    def __init__(
        self, leader: int, only: int | None, scratch: Scratch, memory_bytes: int | None
    ) -> None:
        """`only` is the command's id, if it can start no other process."""
        self._leader, self._only = leader, only
        self._scratch, self._memory_bytes = scratch, memory_bytes
        self._members: dict[str, list[bytes]] = {}
        self._ticks = 0

    def cpu_s(self) -> float:
        pids = [str(self._only)] if self._only else filter(str.isdigit, os.listdir("/proc"))
        found = ((pid, _status(f"/proc/{pid}")) for pid in pids if self._is_member(pid))
        self._members = {pid: status for pid, status in found if status}
        ticks = sum(int(each) for status in self._members.values() for each in status[_TIMES])
        self._ticks = max(self._ticks, ticks)
        return self._ticks / os.sysconf("SC_CLK_TCK")

    def wants_cpu(self) -> bool:
        for pid in self._members:
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    if _status(f"/proc/{pid}/task/{thread}")[:1] in ([b"R"], [b"D"]):
                        return True
        return False

    def exceeded_cap(self) -> str | None:
        if self._memory_bytes and sum(map(self._resident, self._members)) > self._memory_bytes:
            return OUT_OF_MEMORY
        if len(self._members) > MAX_PROCESSES:
            return f"started more than {MAX_PROCESSES} processes"
        if sum(int(status[_THREADS]) for status in self._members.values()) > caps.MAX_THREADS:
            return f"started more than {caps.MAX_THREADS} threads"
        if sum(map(_written_bytes, self._members)) > _MAX_WRITTEN_BYTES or self._scratch.exceeds(
            caps.MAX_SCRATCH_BYTES, caps.MAX_SCRATCH_ENTRIES
        ):
            return "wrote too much, or too many files"
        return None

    def _is_member(self, pid: str) -> bool:
        with suppress(OSError):
            return os.getpgid(int(pid)) == self._leader
        return False

    def _resident(self, pid: str) -> int:
        status = self._members[pid]
        if status[_STATE] == b"Z":  # its first thread has ended, and others may go on
            with suppress(OSError, IndexError):
                last = os.listdir(f"/proc/{pid}/task")[-1]
                status = _status(f"/proc/{pid}/task/{last}") or status
        return int(status[_RESIDENT]) * os.sysconf("SC_PAGE_SIZE")


def _status(folder: str) -> list[bytes]:
    try:
        return Path(folder, "stat").read_bytes().rpartition(b") ")[2].split()
    except OSError:
        return []


def _written_bytes(pid: str) -> int:
    try:
        return int(Path(f"/proc/{pid}/io").read_bytes().partition(b"wchar:")[2].split()[0])
    except OSError:
        return 0
