"""A pool of worker processes on this machine, which threads may share."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec import msgpack

from steelyard.core.errors import InputError, PlatformError
from steelyard.engine.wire import HEADER, Batch, Job, Kind
from steelyard.process.machine import usable_cores

MAX_WORKERS = 1024

# A fresh interpreter, not a fork: the caller may hold threads, a GPU or a great deal of memory.
_BOOTSTRAP = """\
import json, sys
connection, lifeline, sys.path[:] = json.loads(sys.argv.pop())
from steelyard.engine.worker import serve
serve(connection, lifeline)
"""
_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_EXIT_GRACE_S = 3.0
_READ_BYTES = 1 << 18


class Worker:
    """It leads a process group, which dies when we kill it, or when this process ends."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.job: Job | None = None
        self.socket, theirs = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        self._received = bytearray()
        path = [*map(os.path.abspath, sys.path), _PACKAGE_ROOT]
        arguments = json.dumps([theirs.fileno(), their_lifeline, path])
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, arguments],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what users' programs print must not mix with results
                pass_fds=(theirs.fileno(), their_lifeline),
                start_new_session=True,
                env={**os.environ, **environment},
            )
        except OSError as error:
            self._close()
            raise PlatformError(f"A worker could not be started: {error}.") from None
        finally:
            theirs.close()
            os.close(their_lifeline)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, job: Job, units: list[bytes]) -> None:
        batch = msgpack.encode(Batch(None if job == self.job else job, units))
        self.job = job
        with suppress(ConnectionError):  # the next read finds it dead
            self.socket.sendall(HEADER.pack(Kind.BATCH, len(batch)) + batch)

    def receive(self) -> list[tuple[int, bytes]] | None:
        """The whole frames that have arrived, or None if the worker has hung up."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            return None
        received, frames, position = self._received, [], 0
        received += data
        while (start := position + HEADER.size) <= len(received):
            kind, length = HEADER.unpack_from(received, position)
            if start + length > len(received):
                break
            position = start + length
            frames.append((kind, bytes(received[start:position])))
        del received[:position]
        return frames

    def hang_up(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def kill(self, grace_s: float = 0.0) -> int:
        """End it and all that it started, once it has had time to end by itself. Its exit code."""
        deadline = time.monotonic() + grace_s
        while self.alive and time.monotonic() < deadline:
            time.sleep(0.001)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._close()
        return self._process.wait()

    def _close(self) -> None:
        self.socket.close()
        os.close(self._lifeline)


class Pool:
    """Workers start when first needed and stay warm. A dead one is replaced."""

    def __init__(self, size: int | None, environment: Mapping[str, str] | None = None) -> None:
        self.size = usable_cores() if size is None else size
        if not 1 <= self.size <= MAX_WORKERS:
            raise InputError(f"The number of workers is {size}. Give 1 to {MAX_WORKERS}.")
        self._environment = environment or {}
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._waiting = 0
        self._closed = False
        self._owner = os.getpid()
        self._changed = threading.Condition()

    def borrow(self, *, wait: bool) -> Worker | None:
        """Callers that wait come before those that only want one more."""
        with self._changed:
            if os.getpid() != self._owner:
                raise PlatformError("Workers cannot be shared across a fork. Start new ones.")
            if wait:
                self._waiting += 1
                try:
                    self._changed.wait_for(lambda: self._closed or len(self._busy) < self.size)
                finally:
                    self._waiting -= 1
            if self._closed:
                raise PlatformError("The workers have been closed.")
            if len(self._busy) + (0 if wait else self._waiting) >= self.size:
                return None
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().kill()
            worker = self._idle.pop() if self._idle else Worker(self._environment)
            self._busy.add(worker)
            return worker

    def give_back(self, worker: Worker) -> None:
        with self._changed:
            self._busy.remove(worker)
            self._idle.append(worker)
            self._changed.notify_all()

    def discard(self, worker: Worker, grace_s: float = 0.0) -> int:
        code = worker.kill(grace_s)
        with self._changed:
            self._busy.remove(worker)
            self._changed.notify_all()
        return code

    def close(self) -> None:
        """Calls that are under way in other threads raise."""
        if os.getpid() != self._owner:
            return
        with self._changed:
            self._closed = True
            for worker in (*self._idle, *self._busy):
                worker.hang_up()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._busy, _EXIT_GRACE_S)
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.kill(_EXIT_GRACE_S)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
