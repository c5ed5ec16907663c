"""The two ways to start a worker, given its ends of the socket and the lifeline."""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
from typing import Protocol

from steelyard.engine.worker import serve
from steelyard.process.interpreter import own_path

_BOOTSTRAP = """\
import json, sys
connection, lifeline, sys.path[:] = json.loads(sys.argv.pop())
from steelyard.engine.worker import serve
serve(connection, lifeline)
"""
_USUAL_GC_THRESHOLD = 2000 if sys.version_info >= (3, 13) else 700


class Process(Protocol):
    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


def spawned(connection: int, lifeline: int, environment: dict[str, str] | None = None) -> Process:
    """A fresh interpreter, as the caller may hold threads, a GPU or a great deal of memory."""
    arguments = json.dumps([connection, lifeline, own_path()])
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, arguments],
        stdin=subprocess.DEVNULL,
        stdout=2,  # what users' programs print must not mix with results
        pass_fds=(connection, lifeline),
        start_new_session=True,
        env=environment,
    )


def forked(connection: int, lifeline: int) -> Process:
    sys.stdout.flush()
    if pid := os.fork():
        return _Forked(pid)
    try:
        _become_as_spawned(connection, lifeline)
        serve(connection, lifeline)
        atexit._run_exitfuncs()
        os._exit(0)
    finally:
        os._exit(1)


def _become_as_spawned(*kept: int) -> None:
    os.setsid()
    gc.freeze()  # the parent's objects must never close descriptors that have been reused
    gc.set_threshold(_USUAL_GC_THRESHOLD)
    atexit._clear()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    low, high = sorted(kept)
    for start, end in (3, low), (low + 1, high), (high + 1, os.sysconf("SC_OPEN_MAX")):
        os.closerange(start, end)


class _Forked:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        return self._reap(0) or 0

    def _reap(self, options: int) -> int | None:
        if self._code is None:
            ended, status = os.waitpid(self.pid, options)
            self._code = os.waitstatus_to_exitcode(status) if ended else None
        return self._code
