"""A pool of worker processes on this machine, which threads may share."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from msgspec import msgpack

from steelyard.core.errors import InputError, PlatformError
from steelyard.engine.starting import Process, forked, spawned
from steelyard.engine.wire import HEADER, Batch, Job, Kind, frame
from steelyard.process.machine import usable_cores

MAX_WORKERS = 1024

_EXIT_GRACE_S = 3.0
_READ_BYTES = 1 << 18


class Worker:
    """It leads a process group, which dies when we kill it, or when this process ends."""

    def __init__(self, start: Callable[[int, int], Process]) -> None:
        self.job: Job | None = None
        self.socket, theirs = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        self._received = bytearray()
        try:
            self._process = start(theirs.fileno(), their_lifeline)
        except OSError as error:
            self._close()
            raise PlatformError(f"A worker could not be started: {error}.") from None
        finally:
            theirs.close()
            os.close(their_lifeline)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, job: Job, units: list[bytes]) -> None:
        batch = msgpack.encode(Batch(None if job == self.job else job, units))
        self.job = job
        self._write(Kind.BATCH, batch)

    def preload(self, modules: Sequence[str]) -> None:
        """While it has nothing else to do."""
        self._write(Kind.BATCH, msgpack.encode(Batch(None, [], modules)))

    def go_on(self) -> None:
        self._write(Kind.READY, b"")

    def _write(self, kind: Kind, content: bytes) -> None:
        with suppress(ConnectionError):  # the next read finds it dead
            self.socket.sendall(frame(kind, content))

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


_spares: list[Worker] = []


def fork_spares(count: int | None) -> None:
    """Fork workers for the next pool, which saves each of them a start-up.

    Only for a process that has no thread, no open database, and none of the user's code yet.
    """
    if sys.platform == "linux":
        _spares.extend(Worker(forked) for _ in range(_checked_size(count)))


def _checked_size(size: int | None) -> int:
    if size is not None and not 1 <= size <= MAX_WORKERS:
        raise InputError(f"The number of workers is {size}. Give 1 to {MAX_WORKERS}.")
    return size or usable_cores()


class Pool:
    """Workers start when first needed and stay warm. A dead one is replaced."""

    def __init__(self, size: int | None, environment: dict[str, str] | None = None) -> None:
        self.size = _checked_size(size)
        self._start = partial(spawned, environment=environment)
        self._idle = _spares[:]
        _spares.clear()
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
            worker = self._idle.pop() if self._idle else Worker(self._start)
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
