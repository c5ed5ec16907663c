"""What a pool and its workers say to each other. Nothing on this wire is a pickle."""

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum

from msgspec import Struct

from steelyard.core.program import Needs
from steelyard.store.artifacts import Shelf

IN_WORKER = "STEELYARD_WORKER"
"""Holds a worker's process id, in its environment and in that of what it starts."""

WORKER_NAME = "STEELYARD_WORKER_NAME"
"""On a cluster, holds the name of the worker that a program runs on."""

HEADER = struct.Struct("=BQ")
"""Before each frame: its kind, and the length of its content."""

TIME_SLICE_S = 0.02
"""A worker hands back the rest of a batch after this long, so that slow units spread out."""


class Kind(IntEnum):
    BATCH = 0
    """To a worker: a `Batch`."""
    READY = 1
    """The handler is set up, and the batch's first unit starts."""
    NOTE = 2
    """Something that a unit has to say before its end."""
    RESULT = 3
    """A unit's end. The next one starts."""
    FAULT = 4
    """A `Fault`. The worker is of no more use."""
    END = 5
    """The batch is over, whether or not all its units ran."""
    LOST = 6
    """Never sent: the pool's own word that a worker died in a unit, and how."""
    KILLED = 7
    """Never sent: as `LOST`, but by a signal that may well have come from another process."""
    LATE = 8
    """Never sent: the pool killed a worker for taking too long."""
    BLOATED = 9
    """Never sent: the pool killed a worker for holding too much memory."""
    WANT = 10
    """On a cluster: a `Parcel` to fetch. The worker waits for a `READY`."""
    MADE = 11
    """On a cluster: the digest of an output, to be sent back."""
    DERIVED = 12
    """On a cluster: the keys of a cache's entry, as `Peers.offer` takes them, with spaces."""


def frame(kind: Kind, content: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(content)) + content


class Parcel(Struct, frozen=True, array_like=True):
    shelf: Shelf
    digests: Sequence[str]
    recipe: str | None = None
    """With one, what it makes of these artifacts is wanted, in place of them."""


class Job(Struct, frozen=True, array_like=True):
    """`handler` names, as `module:name`, what a worker calls once with `settings`.

    That returns a function of a unit and of `note`, a function that sends bytes. It returns bytes.
    """

    handler: str
    settings: bytes
    pool: str = "cpu"
    exclusive: bool = False

    @staticmethod
    def of(
        handler: Callable[[bytes], object], settings: bytes, needs: Needs | None = None
    ) -> "Job":
        needs = needs or Needs()
        return Job(
            f"{handler.__module__}:{handler.__name__}", settings, needs.pool, needs.exclusive
        )


class Batch(Struct, frozen=True, array_like=True):
    job: Job | None
    """None if it is the same as in the batch before."""
    units: list[bytes]
    """An empty one only has the handler set up."""
    imports: Sequence[str] = ()


class Fault(Struct, frozen=True, array_like=True):
    error: str
    """The name of a class in `core.errors`."""
    message: str
