"""A script that runs commands for `Launcher`, one at a time, and lets nothing of them live on.

Every orphan of a command becomes its child, even one in a session of its own. It outlives
Steelyard for as long as it takes to kill them. Its standard input is Steelyard's socket.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than all else
import _socket
import ctypes
import fcntl
import marshal
import os
import resource
import select
import struct
import time

PASSED = struct.Struct("5i")
"""The descriptors of a request: the command's three streams, its lifeline, and its settings."""
STARTED = struct.Struct("ii")
"""The id of the process, which waits for one more message, and of its group. Or else zeros."""
ENDED = struct.Struct("i?dddq")
"""Its exit code, whether it timed out, its wall, user and system seconds, and its peak in KiB."""

# A child starts with its parent's peak memory as its own. So a small shell forks it and leaves, and
# we adopt it as it waits. A shell reaches only descriptors 0 to 9, so `_paused` puts ours there.
# The shell is killed, as a job that it put in the background would ignore SIGINT for good.
_PAUSED = """cd "$1" && shift || exit
(read -r _own_id _ </proc/self/stat; echo $_own_id >&4; kill -9 $$
read -r _ <&3 || exit; exec "$@" <&5 3<&- 4>&- 5<&-); exit 1"""
_FIRST_FREE_DESCRIPTOR = 10
_PR_SET_CHILD_SUBREAPER = 36
_MAY_BE_IGNORED = (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT, _signal.SIGQUIT)
_AWAITED = (_signal.SIGCHLD, _signal.SIGIO)

Ends = dict[int, tuple[int, resource.struct_rusage]]
"""Each process's status and use of resources."""


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.closerange(3, 2**31 - 1)
    while os.dup(1) < _FIRST_FREE_DESCRIPTOR - 1:  # keeps ours out of the shell's places
        pass
    control = _socket.socket(fileno=0)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _AWAITED)
    fcntl.fcntl(control, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(control, fcntl.F_SETFL, os.O_ASYNC)
    space = _socket.CMSG_SPACE(PASSED.size)
    try:
        while passed := control.recvmsg(1, space, _socket.MSG_CMSG_CLOEXEC)[1]:
            _run(control, *PASSED.unpack(passed[0][2]))
    finally:
        _kill_all({})
        os._exit(0)


def _run(control: _socket.socket, *descriptors: int) -> None:
    with open(descriptors[-1], "rb") as file:
        folder, arguments, environment, timeout_s = marshal.loads(file.read())
    pid, group, release = _paused([folder, *arguments], environment, *descriptors[:-1])
    control.send(STARTED.pack(pid, group))
    if not (pid and control.recv(1)):
        raise SystemExit
    while _signal.sigtimedwait(_AWAITED, 0):  # old news must not wake us once the clock runs
        pass
    ends: Ends = {}
    wall_s, start_s = 0.0, time.perf_counter()
    os.write(release, b"\n")
    while pid not in ends and wall_s < timeout_s:
        if select.select([control], [], [], 0)[0]:  # Steelyard has hung up
            raise SystemExit
        _signal.sigtimedwait(_AWAITED, timeout_s - wall_s)
        _reap(ends)
        wall_s = time.perf_counter() - start_s
    timed_out = pid not in ends
    _kill_all(ends)
    os.close(release)
    usages = [usage for _, usage in ends.values()]
    user_s, system_s = sum(u.ru_utime for u in usages), sum(u.ru_stime for u in usages)
    code, peak_kb = os.waitstatus_to_exitcode(ends[pid][0]), max(u.ru_maxrss for u in usages)
    control.send(ENDED.pack(code, timed_out, wall_s, user_s, system_s, peak_kb))


def _paused(words: list[str], environment: dict[str, str], *passed: int) -> tuple[int, int, int]:
    """The waiting process, its group, and the descriptor that releases it."""
    stdin, stdout, stderr, lifeline = passed
    (released, release), (told, tell) = os.pipe(), os.pipe()
    theirs = {1: stdout, 2: stderr, 3: released, 4: tell, 5: stdin, 9: lifeline}
    try:
        group = os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", _PAUSED, "sh", *words],
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, ours, place) for place, ours in theirs.items()],
            setsid=True,
            setsigmask=(),
            setsigdef=_MAY_BE_IGNORED,
        )
    except (OSError, ValueError) as error:
        os.write(stderr, str(error).encode())
        return 0, 0, 0
    if os.waitpid(group, 0)[1] != _signal.SIGKILL:
        return 0, 0, 0
    pid = int(os.read(told, 32))
    for descriptor in told, *theirs.values():
        os.close(descriptor)
    while _status(pid)[0] in b"RD":
        os.sched_yield()
    return pid, group, release


def _reap(ends: Ends) -> bool:
    """Whether any child is still running."""
    try:
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            ends[ended[0]] = ended[1:]
    except ChildProcessError:
        return False
    return True


def _kill_all(ends: Ends) -> None:
    """A generation at a time. Until a child is reaped, its id and its group's cannot be reused."""
    while _reap(ends):
        everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
        children = [pid for pid in everyone if _status(pid)[1:2] == [b"%d" % os.getpid()]]
        for pid in children:
            try:
                os.killpg(os.getpgid(pid), _signal.SIGKILL)
                os.kill(pid, _signal.SIGKILL)  # it may just have left that group
            except (PermissionError, ProcessLookupError):  # under sudo, it can only be waited for
                continue
        for pid in children:
            ends[pid] = os.wait4(pid, 0)[1:]


def _status(pid: int) -> list[bytes]:
    """Its state, its parent, and so on."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            return file.read().rpartition(b") ")[2].split()
    except OSError:
        return []


if __name__ == "__main__":
    main()
