"""Runs one command, and takes its wall time, its CPU time and its true peak memory."""

import ctypes
import fcntl
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import IO

from msgspec import Struct

from steelyard.core.errors import PlatformError, UnsupportedError
from steelyard.core.wording import printable
from steelyard.process import lifeline

# A child starts with its parent's peak memory as its own. So a small shell forks it and leaves, and
# we adopt it as it waits. A shell reaches only descriptors 0 to 9, so `_paused` puts ours there.
_PAUSED = """cd "$1" && shift || exit
(read -r _ <&3 || exit; exec "$@" <&5 3<&- 4>&- 5<&-) & echo $! >&4"""
_FIRST_FREE_DESCRIPTOR = 10
_PR_SET_CHILD_SUBREAPER = 36
_KEPT_ERROR_BYTES = 2000


class Command(Struct, frozen=True):
    arguments: Sequence[str]
    environment: Mapping[str, str] = {}
    """On top of our own."""
    folder: str | None = None
    stdin: str = os.devnull


class Measured(Struct, frozen=True):
    wall_s: float
    user_s: float
    system_s: float
    peak_memory_bytes: int
    """Of the largest of its processes."""
    failure: str | None = None
    """Completes a sentence that starts with its name."""
    status: int | None = 0
    """None if it was stopped or killed."""


def require_launcher() -> None:
    if sys.platform != "linux":
        raise UnsupportedError("Timing programs needs Linux. Use a Linux machine or container.")


def measure(
    command: Command,
    timeout_s: float,
    stdout: IO[bytes] | None = None,
    cores: Sequence[int] = (),
    before: Callable[[int], None] = lambda pid: None,
) -> Measured:
    """`stdout` is emptied first. `before` gets the process's id just ahead of its start.

    Whatever the command leaves running is killed, and its CPU time is counted.
    """
    adopt_orphans()
    with ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        pid, group, release = _paused(command, stdout, errors, stack)
        if cores:
            os.sched_setaffinity(pid, cores)
        before(pid)
        timer = threading.Timer(timeout_s, os.kill, [pid, signal.SIGKILL])
        armed_s = time.perf_counter()
        timer.start()
        stack.callback(timer.cancel)
        start_s = time.perf_counter()
        os.write(release, b"\n")
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.perf_counter() - start_s
        timed_out = time.perf_counter() - armed_s >= timeout_s
        timer.cancel()
        timer.join()
        ends = end_group(group, pid)
        code = os.waitstatus_to_exitcode(ends[pid][0])
        usages = [usage for _, usage in ends.values()]
        failure = _failure(code, errors, timeout_s if timed_out and code < 0 else None)
    return Measured(
        wall_s=wall_s,
        user_s=sum(usage.ru_utime for usage in usages),
        system_s=sum(usage.ru_stime for usage in usages),
        peak_memory_bytes=max(usage.ru_maxrss for usage in usages) << 10,
        failure=failure,
        status=code if code >= 0 else None,
    )


@cache
def adopt_orphans() -> None:
    require_launcher()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def move_up(stack: ExitStack, descriptor: int) -> int:
    """Out of the way of those that a child is to get. The stack closes it."""
    high = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_DESCRIPTOR)
    os.close(descriptor)
    stack.callback(os.close, high)
    return high


def _paused(
    command: Command, stdout: IO[bytes] | None, errors: IO[bytes], stack: ExitStack
) -> tuple[int, int, int]:
    """The waiting process, its group, and the descriptor that releases it."""
    closed_later = partial(move_up, stack)
    if stdout:
        stdout.seek(0)
        stdout.truncate()
    (released, release), (told, tell), (tied, _) = (map(closed_later, os.pipe()) for _ in range(3))
    theirs = {
        1: closed_later(os.dup(stdout.fileno()) if stdout else os.open(os.devnull, os.O_WRONLY)),
        2: closed_later(os.dup(errors.fileno())),
        3: released,
        4: tell,
        5: closed_later(os.open(command.stdin, os.O_RDONLY)),
        9: tied,
    }
    group = os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", _PAUSED, "sh", os.path.abspath(command.folder or "."), *command.arguments],
        {**os.environ, **command.environment},
        file_actions=[(os.POSIX_SPAWN_DUP2, ours, place) for place, ours in theirs.items()],
        setsid=True,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # which Python ignores
    )
    stack.callback(end_group, group)
    lifeline.tie(tied, group)
    if os.waitpid(group, 0)[1]:
        raise PlatformError(f"A process could not be started: {_tail(errors)}")
    pid = int(os.read(told, 32))
    while not _is_waiting(pid):
        os.sched_yield()
    return pid, group, release


def _is_waiting(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2][:1] not in b"RD"


def end_group(group: int, first: int = 0) -> dict[int, tuple[int, resource.struct_rusage]]:
    """Each process's status and use of resources. The `first` may have left the group."""
    ends = {}
    with suppress(ChildProcessError):
        os.waitid(os.P_PGID, group, os.WEXITED | os.WNOWAIT | os.WNOHANG)  # else its id is free
        os.killpg(group, signal.SIGKILL)
        while True:
            pid, status, usage = os.wait4(-group, 0)
            ends[pid] = status, usage
    if first and first not in ends:
        ends[first] = os.wait4(first, 0)[1:]
    return ends


def _failure(code: int, errors: IO[bytes], passed_limit_s: float | None) -> str | None:
    if passed_limit_s:
        return f"took more than {passed_limit_s:g} s (--timeout)"
    if not code:
        return None
    cause = f"ended with status {code}"
    if code < 0:
        cause = f"died of signal {-code} ({signal.strsignal(-code)})"
    return f"{cause}:\n{said}" if (said := _tail(errors)) else cause


def _tail(errors: IO[bytes]) -> str:
    errors.seek(max(errors.seek(0, os.SEEK_END) - _KEPT_ERROR_BYTES, 0))
    return printable(errors.read().decode(errors="replace").strip())
