"""Runs a command, and takes its wall time, its CPU time and its true peak memory."""

import marshal
import os
import signal
import socket
import struct
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import IO, Any

from msgspec import Struct

from steelyard.core.errors import PlatformError, UnsupportedError
from steelyard.core.wording import printable
from steelyard.process import keeper, lifeline
from steelyard.process.memory_file import holding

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


class Launcher:
    """Threads may share one. It saves each command after the first the start of a `keeper`."""

    def __init__(self) -> None:
        require_launcher()
        self._idle: list[_Keeper] = []

    def measure(
        self,
        command: Command,
        timeout_s: float,
        stdout: IO[bytes] | None = None,
        cores: Sequence[int] = (),
        before: Callable[[int], None] = lambda pid: None,
    ) -> Measured:
        """`stdout` is emptied first. `before` gets the process's id just ahead of its start.

        Whatever the command leaves running is killed, and its CPU time is counted.
        """
        try:
            own = self._idle.pop()
        except IndexError:
            own = _Keeper()
        with ExitStack() as stack, ExitStack() as on_error:
            on_error.callback(own.close)
            errors = stack.enter_context(tempfile.TemporaryFile())
            pid = own.start(command, timeout_s, stdout, errors, stack)
            if cores:
                os.sched_setaffinity(pid, cores)
            before(pid)
            code, timed_out, wall_s, user_s, system_s, peak_kb = own.release()
            failure = _failure(code, errors, timeout_s if timed_out and code < 0 else None)
            on_error.pop_all()
        self._idle.append(own)
        return Measured(
            wall_s, user_s, system_s, peak_kb << 10, failure, status=code if code >= 0 else None
        )

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def measure(command: Command, timeout_s: float, stdout: IO[bytes] | None = None) -> Measured:
    """One command, with a launcher of its own."""
    with closing(Launcher()) as launcher:
        return launcher.measure(command, timeout_s, stdout)


class _Keeper:
    def __init__(self) -> None:
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-S", keeper.__file__],
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                    *((os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)),
                ],
                setsid=True,  # or what kills our group would kill it too
                setsigdef=(signal.SIGCHLD,),
            )

    def start(
        self,
        command: Command,
        timeout_s: float,
        stdout: IO[bytes] | None,
        errors: IO[bytes],
        stack: ExitStack,
    ) -> int:
        """The id of the process, which waits for `release`."""
        if stdout:
            stdout.seek(0)
            stdout.truncate()
        folder, environment = command.folder or ".", {**os.environ, **command.environment}
        settings = os.path.abspath(folder), list(command.arguments), environment, timeout_s

        def closed_later(descriptor: int) -> int:
            stack.callback(os.close, descriptor)
            return descriptor

        tied, _ = map(closed_later, os.pipe())
        passed = [
            closed_later(os.open(command.stdin, os.O_RDONLY)),
            stdout.fileno() if stdout else closed_later(os.open(os.devnull, os.O_WRONLY)),
            errors.fileno(),
            tied,
            closed_later(holding(marshal.dumps(settings))),
        ]
        with suppress(ConnectionError):  # `_reply` reports a lost keeper
            socket.send_fds(self._control, [b"."], passed)
        pid, group = self._reply(keeper.STARTED)
        if not pid:
            raise PlatformError(f"A process could not be started: {_tail(errors)}")
        lifeline.tie(tied, group)  # in case the keeper is killed
        return int(pid)

    def release(self) -> tuple[Any, ...]:
        with suppress(ConnectionError):
            self._control.send(b".")
        return self._reply(keeper.ENDED)

    def close(self) -> None:
        """On return, all that it started is gone."""
        with self._control:
            self._control.shutdown(socket.SHUT_RDWR)
        os.waitpid(self._pid, 0)

    def _reply(self, shape: struct.Struct) -> tuple[Any, ...]:
        with suppress(ConnectionError, struct.error):
            return shape.unpack(self._control.recv(shape.size))
        raise PlatformError("The process that launches commands was killed. Run this again.")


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
