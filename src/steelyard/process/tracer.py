"""A script that runs a command under ptrace, and reports every path that it looked at.

A path that was looked for in vain counts too, as a header put there would hide the one that was
found. The sandbox's observer would not do: a signal can make a call fail while that holds it up.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than all else
import ctypes
import hashlib
import marshal
import os
import stat
import struct
import sys

Inputs = list[tuple[str, bool, str]]
"""Each path, whether it was listed as a folder, and its state once the command had ended."""

# What each call does, and which arguments are paths. With `@`, a folder's descriptor precedes it.
_CALLS_BY_KIND = {
    "open 0": "open",
    "open @1": "openat",
    "look 0": "stat lstat access readlink execve chdir",
    "look @1": "newfstatat statx faccessat faccessat2 readlinkat execveat openat2",
    "change 0": "creat mkdir rmdir unlink truncate",
    "change 1": "symlink",
    "change 0 1": "rename link",
    "change @1": "mkdirat unlinkat",
    "change @2": "symlinkat",
    "change @1 @3": "renameat renameat2 linkat",
    "list": "getdents getdents64",
    "connect": "connect",
    "escape": "chroot pivot_root setns mount open_by_handle_at",
}
CALLS = [(name, kind) for kind, names in _CALLS_BY_KIND.items() for name in names.split()]
"""The filter tags a call with its place here."""

_MOST_BYTES_TO_HASH = 1 << 20
# Cargo's and Java's notes of who used them last, which change with any other use.
_BOOKKEEPING = ("/.global-cache", "/hsperfdata_")
_TRACEME, _CONT, _SETOPTIONS, _GET_SYSCALL_INFO = 0, 7, 0x4200, 0x420E
_FOLLOW_ALL_AND_KILL_ON_EXIT = 0x10009E
_EVENT_EXEC, _EVENT_SECCOMP = 4, 7
_THREADS_TOO = 0x40000000
_CALL_INFO = struct.Struct("32x6QI4x")
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE = 22, 38, 2
_AT_FDCWD, _AF_UNIX, _PATH_MAX = -100, 1, 4096


def state_of(path: str, is_listed: bool = False) -> str:
    """Content, or for a large file its size and dates. Also where any links lead."""
    try:
        if is_listed:
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        found, content = os.stat(path), ""
        if stat.S_ISREG(found.st_mode) and found.st_size > _MOST_BYTES_TO_HASH:
            content = _stamp(path)
        elif stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                content = hashlib.sha256(file.read()).hexdigest()
        return f"{found.st_mode:o} {content} {os.path.realpath(path)}"
    except OSError:
        return ""


def _stamp(path: str) -> str:
    try:
        found = os.stat(path)
    except OSError:
        return ""
    dates = found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return f"{found.st_ino} {dates if stat.S_ISREG(found.st_mode) else ''}"


class _Seen:
    def __init__(self, own_folder: str) -> None:
        self._own = f"{own_folder}/", f"{os.path.realpath(own_folder)}/"
        self._stamps: dict[str, str] = {}
        self._listings: dict[str, set[str]] = {}
        self._written: set[str] = set()
        self.is_all = True

    def inputs(self) -> Inputs | None:
        """None if some are unknown, or someone else has changed one since it was first seen."""
        if not (self.is_all and self._stamps):
            return None
        found = [(path, False, state_of(path)) for path in self._stamps]
        found += [(path, True, state_of(path, True)) for path in self._listings]
        written = set(map(os.path.normpath, self._written))
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp and os.path.normpath(path) not in written:
                return None
        own_names = set(map(os.path.basename, written))
        for path, names in self._listings.items():
            now = set(os.listdir(path) if os.path.isdir(path) else ())
            if (names ^ now) - own_names:
                return None
        return found

    def call(self, pid: int, kind: str, arguments: list[int]) -> None:
        action, *places = kind.split()
        if action == "escape":  # paths now mean something else to it
            self.is_all = False
        elif action == "list":
            folder = os.readlink(f"/proc/{pid}/fd/{_as_int(arguments[0])}")
            if folder not in self._listings and self._matters(folder):
                self._listings[folder] = set(os.listdir(folder))
        elif action == "connect":
            # A server may read for it. But the C library also tries sockets that are not there.
            address = _memory(pid, arguments[1])[: _as_int(arguments[2])]
            path = os.fsdecode(address[2:].partition(b"\0")[0])
            if int.from_bytes(address[:2], sys.byteorder) != _AF_UNIX or path[:1] != "/":
                self.is_all = False
            self._look(path)
        for place in places:
            path = _path(pid, arguments, place)
            flags = arguments[int(place[-1]) + 1] if action == "open" else 0
            if action == "change" or flags & (os.O_ACCMODE | os.O_CREAT):
                self._written.add(path)
            if flags & (os.O_ACCMODE | os.O_APPEND) != os.O_WRONLY | os.O_APPEND:  # else a log
                self._look(path)

    def program(self, pid: int) -> None:
        """The kernel itself opens a script's interpreter, and a program's loader."""
        with open(f"/proc/{pid}/maps", "rb") as maps, open(f"/proc/{pid}/cmdline", "rb") as words:
            paths = [line.rstrip(b"\n").split(maxsplit=5)[-1] for line in maps]
            paths.append(words.read().partition(b"\0")[0])
        for path in paths:
            self._look(os.fsdecode(path))

    def _look(self, path: str) -> None:
        if path not in self._stamps and self._matters(path):
            self._stamps[path] = stamp = _stamp(path)
            if stamp and stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
                self.is_all = False  # a server is at its other end

    def _matters(self, path: str) -> bool:
        inside = f"{path}/"
        is_made_up = inside.startswith(("/proc/", "/sys/", "/dev/")) and "/dev/shm/" not in inside
        is_noise = inside.startswith(self._own) or any(each in path for each in _BOOKKEEPING)
        return path.startswith("/") and not is_made_up and not is_noise


def _path(pid: int, arguments: list[int], place: str) -> str:
    index = int(place[-1])
    path = os.fsdecode(_memory(pid, arguments[index]).partition(b"\0")[0])
    if path and not (path := path.removeprefix("/proc/self/cwd/")).startswith("/"):
        folder = _as_int(arguments[index - 1]) if place[0] == "@" else _AT_FDCWD
        link = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
        return os.path.join(os.readlink(f"/proc/{pid}/{link}"), path)
    return path


def _memory(pid: int, address: int) -> bytes:
    if not address:
        return b""
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, _PATH_MAX, address)
    finally:
        os.close(descriptor)


def _as_int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31


def main() -> None:
    """It fails if the command does. Where tracing is forbidden, the command runs all the same."""
    report, own_folder, rules, *command = sys.argv[1:]
    libc = ctypes.CDLL(None)
    libc.ptrace.argtypes = ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p
    libc.prctl.argtypes = ctypes.c_int, *[ctypes.c_ulong] * 4
    for ignored_by_python in _signal.SIGPIPE, _signal.SIGXFSZ:
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    if not (first := os.fork()):
        if libc.ptrace(_TRACEME, 0, None, None) == 0:
            os.kill(os.getpid(), _signal.SIGSTOP)
            _filter_calls(libc, bytes.fromhex(rules))
        os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command])
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())  # it may signal its group
    code = _follow(libc, first, seen := _Seen(own_folder))
    with open(report, "wb") as file:
        marshal.dump(None if code else seen.inputs(), file)
    os._exit(bool(code))


def _filter_calls(libc: ctypes.CDLL, rules: bytes) -> None:
    kept = ctypes.create_string_buffer(rules)
    program = ctypes.create_string_buffer(
        struct.pack("HP", len(rules) // 8, ctypes.addressof(kept))
    )
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.prctl(_PR_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program), 0, 0)


def _follow(libc: ctypes.CDLL, first: int, seen: _Seen) -> int:
    info, is_filtered = ctypes.create_string_buffer(_CALL_INFO.size), False
    running: set[int] = set()
    while True:
        pid, status = os.waitpid(-1, _THREADS_TOO)
        if not os.WIFSTOPPED(status):
            running.discard(pid)
            if pid == first:
                seen.is_all &= is_filtered
                return os.waitstatus_to_exitcode(status)
            continue
        event, signal = status >> 16, os.WSTOPSIG(status)
        is_seen = True
        try:
            if event == _EVENT_SECCOMP:
                is_filtered = True
                if is_seen := libc.ptrace(_GET_SYSCALL_INFO, pid, len(info), info) > 0:
                    *arguments, tag = _CALL_INFO.unpack(info)
                    seen.call(pid, CALLS[tag][1], arguments)
            elif event == _EVENT_EXEC:
                seen.program(pid)
            elif signal == _signal.SIGSTOP:  # as each process starts
                if pid in running:  # someone may wait for this stop, which a tracer swallows
                    return 1
                running.add(pid)
                libc.ptrace(_SETOPTIONS, pid, None, _FOLLOW_ALL_AND_KILL_ON_EXIT)
        except (OSError, OverflowError):
            is_seen = False
        passed_on = 0 if event or signal == _signal.SIGSTOP else signal
        if libc.ptrace(_CONT, pid, None, passed_on) == 0:  # else it was killed before its call
            seen.is_all &= is_seen


if __name__ == "__main__":
    main()
