"""A worker process: runs batches of units for its pool, until the pool hangs up."""

import gc
import os
import socket
import time
import traceback
from collections.abc import Callable
from importlib import import_module

from msgspec import msgpack

from steelyard.core.errors import PlatformError, SteelyardError
from steelyard.core.wording import printable
from steelyard.engine.wire import HEADER, IN_WORKER, TIME_SLICE_S, Batch, Fault, Kind
from steelyard.process import lifeline
from steelyard.process.memory import be_killed_first
from steelyard.store.home import pin_home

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
        fault = msgpack.encode(_fault(error))
        pool.sendall(HEADER.pack(Kind.FAULT, len(fault)) + fault)
    gc.freeze()  # the pool is waiting for us to end


def _run_batches(pool: socket.socket) -> None:
    def frame(kind: Kind, content: bytes = b"") -> bytes:
        return HEADER.pack(kind, len(content)) + content

    def note(content: bytes) -> None:
        pool.sendall(frame(Kind.NOTE, content))

    incoming = pool.makefile("rb")
    decode = msgpack.Decoder(Batch).decode
    handler: Handler
    while header := incoming.read(HEADER.size):
        batch = decode(incoming.read(HEADER.unpack(header)[1]))
        if batch.job:
            module, name = batch.job.handler.split(":")
            handler = getattr(import_module(module), name)(batch.job.settings)
            pool.sendall(frame(Kind.READY))
        deadline = time.monotonic() + TIME_SLICE_S
        for number, unit in enumerate(batch.units, 1):
            result = frame(Kind.RESULT, handler(unit, note))
            if number == len(batch.units) or time.monotonic() > deadline:
                pool.sendall(result + frame(Kind.END))
                break
            pool.sendall(result)


def _fault(error: Exception) -> Fault:
    if isinstance(error, SteelyardError):
        return Fault(type(error).__name__, printable(str(error)))
    if isinstance(error, OSError):
        return Fault(PlatformError.__name__, printable(f"A worker could not go on: {error}."))
    trace = "".join(traceback.format_exception(error))
    return Fault(PlatformError.__name__, printable(f"A worker met a fault in Steelyard:\n{trace}"))
