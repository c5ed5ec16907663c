"""Answers the system calls that a confined command's filter holds up, and notes its effects.

A path is read from the command's memory, which it could change meanwhile. So no refusal rests on
one: Landlock decides about files.
"""

import errno
import os
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from seccompy import syscall_nr
from seccompy.notify import Listener, Notification, RespFlag

from steelyard.core.errors import UnsupportedError
from steelyard.process import seccomp

READ, WRITE, NETWORK, PROCESS = "fs:r", "fs:w", "net", "proc"

# What runtimes and the C library look at by themselves.
_RUNTIME_PATHS = """
    /proc /sys /dev /etc/localtime /etc/timezone /etc/ld.so.preload /etc/ssl /etc/pki
    /usr/share/locale /etc/resolv.conf /etc/hosts /etc/host.conf /etc/nsswitch.conf /etc/gai.conf
""".split()  # noqa: SIM905 - a table reads better as words
# A Landlock rule could name these for one process only, and not for its children.
_ABOUT_ITSELF = re.compile(r"/proc/self/(maps|stat|statm|status|cmdline)")
_CHANGING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_AT_FDCWD = -100
_PATH_MAX = 4096


class Observer:
    def __init__(self, listener: int, group: int, own: Sequence[str], *, guarded: bool) -> None:
        """Reading under the `own` paths is no effect."""
        self.listener = Listener(listener)
        self.effects: set[str] = set()
        self.has_signalled = False
        self._group, self._guarded = group, guarded
        self._has_started = False
        self._own = tuple(f"{path}/" for path in (*own, *_RUNTIME_PATHS))
        self._above_own = {str(parent) for path in own for parent in Path(path).parents}

    def answer(self) -> None:
        """Call it when the listener is readable."""
        try:
            call = self.listener.recv()
            self._answer(call, _names()[call.nr])
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EINTR, errno.ESRCH):  # else it has moved on
                raise

    def _answer(self, call: Notification, name: str) -> None:
        allowed = True
        if name in seccomp.OPENING:
            path = _path(call, place := seccomp.OPENING[name])
            if about := _ABOUT_ITSELF.fullmatch(path):
                return self._hand_over(call, f"/proc/{call.pid}/{about[1]}")
            if call.args[place + 1] & _CHANGING and not path.startswith(("/dev/", "/proc/self/")):
                self.effects.add(WRITE)
            elif self._is_foreign(path):
                self.effects.add(READ)
        elif name in seccomp.LOOKING:
            path = _path(call, seccomp.LOOKING[name])
            if self._is_foreign(path) and path not in self._above_own:
                self.effects.add(READ)
        elif name in seccomp.CHANGING:
            self.effects.add(WRITE)
        elif name in seccomp.SIGNALLING:
            self.has_signalled = True
            allowed = self._is_member(_as_int(call.args[0]))
        elif name == "socket":
            # The C library tries a local socket whenever it looks up a user.
            self.effects.update([NETWORK] if _as_int(call.args[0]) != socket.AF_UNIX else [])
            allowed = False
        else:
            self.effects.update([PROCESS] if self._has_started else [])
            self._has_started, allowed = True, name == "execve"
        if allowed or not self._guarded:
            return self.listener.respond(call.id, flags=RespFlag.CONTINUE)
        return self.listener.respond(call.id, error=errno.EPERM)

    def _is_foreign(self, path: str) -> bool:
        return bool(path) and not f"{path}/".startswith(self._own)

    def _is_member(self, pid: int) -> bool:
        """The group's leader holds the lifeline, and is no part of the command."""
        with suppress(OSError):
            return pid > 0 and pid != self._group and os.getpgid(pid) == self._group
        return False

    def _hand_over(self, call: Notification, path: str) -> None:
        try:
            with open(path, "rb") as file:
                theirs = self.listener.addfd(call.id, file.fileno(), newfd_flags=os.O_CLOEXEC)
        except OSError as error:
            self.listener.respond(call.id, error=error.errno or errno.EIO)
        else:
            self.listener.respond(call.id, val=theirs)


def _path(call: Notification, place: int) -> str:
    """Empty if there is none. A path in second place follows the descriptor of its folder."""
    try:
        with open(f"/proc/{call.pid}/mem", "rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), _PATH_MAX, call.args[place])
        path = os.fsdecode(data.partition(b"\0")[0])
        if path and not path.startswith("/"):
            folder = _as_int(call.args[0]) if place else _AT_FDCWD
            link = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
            path = os.path.join(os.readlink(f"/proc/{call.pid}/{link}"), path)
    except PermissionError:
        if _may_not_trace():
            raise UnsupportedError(
                "A program's effects cannot be observed, as this kernel hides a child's memory. "
                "Set kernel.yama.ptrace_scope to 1 or less."
            ) from None
        return ""
    except (OSError, OverflowError):
        return ""
    return path and os.path.normpath(path)


def _may_not_trace() -> bool:
    """The memory of a process that is ending is refused too."""
    with suppress(OSError):
        return int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1
    return False


def _as_int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31


@cache
def _names() -> dict[int, str]:
    return dict(_numbered(seccomp.OBSERVED))


def _numbered(names: Iterable[str]) -> Iterable[tuple[int, str]]:
    for name in names:
        with suppress(ValueError):
            yield syscall_nr(name), name
