"""A worker process: runs batches of units for its pool, until the pool hangs up."""

import errno
import gc
import os
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import BinaryIO

from msgspec import msgpack

from steelyard.core.errors import PlatformError, SteelyardError
from steelyard.core.wording import printable
from steelyard.engine.wire import (
    HEADER,
    IN_WORKER,
    TIME_SLICE_S,
    WORKER_NAME,
    Batch,
    Fault,
    Kind,
    Parcel,
    frame,
)
from steelyard.process import lifeline
from steelyard.process.memory import be_killed_first
from steelyard.store.artifacts import Artifacts, Origin
from steelyard.store.cache import FileCache, Peers
from steelyard.store.home import Home, pin_home

Handler = Callable[[bytes, Callable[[bytes], None]], bytes]


def serve(connection: int, lifeline_end: int) -> None:
    lifeline.hold(lifeline_end)
    os.set_inheritable(connection, False)
    pin_home()
    os.environ[IN_WORKER] = str(os.getpid())
    be_killed_first()
    pool = socket.socket(fileno=connection)
    try:
        _run_batches(pool)
    except ConnectionError:
        pass
    except Exception as error:
        pool.sendall(frame(Kind.FAULT, msgpack.encode(fault_of(error))))
    gc.freeze()  # the pool is waiting for us to end


class _Courier(Origin, Peers):
    """Artifacts come and go through the cluster's worker, so a program needs no credentials."""

    def __init__(self, pool: socket.socket, incoming: BinaryIO) -> None:
        self._pool, self._incoming = pool, incoming

    def fetch(self, artifacts: Artifacts, digests: Sequence[str]) -> None:
        self._want(Parcel(artifacts.shelf, digests))

    def keep(self, artifacts: Artifacts, digest: str) -> None:
        if artifacts.shelf == "outputs":
            self._pool.sendall(frame(Kind.MADE, digest.encode()))

    def ask(self, recipe: str, source: str) -> None:
        self._want(Parcel("artifacts", [source], recipe))

    def offer(self, keys: Sequence[str]) -> None:
        self._pool.sendall(frame(Kind.DERIVED, " ".join(keys).encode()))

    def _want(self, parcel: Parcel) -> None:
        self._pool.sendall(frame(Kind.WANT, msgpack.encode(parcel)))
        self._incoming.read(HEADER.size)


def _run_batches(pool: socket.socket) -> None:
    def note(content: bytes) -> None:
        pool.sendall(frame(Kind.NOTE, content))

    incoming = pool.makefile("rb")
    if WORKER_NAME in os.environ:
        Home.origin = FileCache.peers = _Courier(pool, incoming)
    decode = msgpack.Decoder(Batch).decode
    handler: Handler
    while header := incoming.read(HEADER.size):
        batch = decode(incoming.read(HEADER.unpack(header)[1]))
        for module in batch.imports:
            import_module(module)
        if batch.job:
            module, name = batch.job.handler.split(":")
            handler = getattr(import_module(module), name)(batch.job.settings)
            pool.sendall(frame(Kind.READY))
        deadline = time.monotonic() + TIME_SLICE_S
        for number, unit in enumerate(batch.units, 1):
            result = frame(Kind.RESULT, handler(unit, note) if unit else b"")
            if number == len(batch.units) or time.monotonic() > deadline:
                pool.sendall(result + frame(Kind.END))
                break
            pool.sendall(result)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def fault_of(error: Exception) -> Fault:
    if isinstance(error, SteelyardError):
        return Fault(type(error).__name__, printable(str(error)))
    if isinstance(error, OSError):
        return Fault(PlatformError.__name__, printable(f"A worker could not go on: {error}."))
    trace = "".join(traceback.format_exception(error))
    return Fault(PlatformError.__name__, printable(f"A worker met a fault in Steelyard:\n{trace}"))
