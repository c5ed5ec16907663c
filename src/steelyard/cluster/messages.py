"""What a run and a cluster's worker say to each other. Dask carries it as plain bytes."""

from typing import Any, Literal

from msgspec import Struct

from steelyard.core.program import Needs
from steelyard.engine.wire import Fault, Job
from steelyard.store.artifacts import Shelf

CHUNK_BYTES = 8 << 20
TASK_S = 0.25
"""A task hands back the rest of its units after this long."""

POOL_RESOURCE = "steelyard-pool-"
"""Starts the name of the Dask resource by which a worker says which pool it is in."""


class Member(Struct, frozen=True):
    """A worker, as the scheduler knows it."""

    address: str
    name: str
    pool: str
    slots: int


class Order(Struct, frozen=True):
    run: str
    """Processes serve one run, so that nothing carries over from one evaluation to the next."""
    topic: str
    """Where the run's owner hears `Want` and `Interim`."""
    job: Job
    units: list[tuple[bytes, list[int]]]
    """Each with its limits, as positions among the `needs`."""
    needs: list[Needs | None]
    ticket: str
    on_trial: bool
    """For a unit that may be killing workers: it runs alone, and says when it starts and ends."""
    lives: list[str]
    """Of the workers that were found fit. Another may since have taken one's address."""


class Outcome(Struct):
    events: list[tuple[int, int, bytes]] = []
    """A unit's position, a `Kind` and its content."""
    fault: Fault | None = None
    took_s: float = 0.0
    outputs: dict[str, bytes | None] = {}
    """By digest. A large one is fetched afterwards."""
    derived: dict[str, bytes] = {}
    """New entries of the cache that other workers may want, each a bundle under its key."""
    worker: str = ""
    """Its address."""
    life: str = ""
    """If it is not one of the order's, nothing was run."""
    attempt: str = ""
    """Dask may run an order again by itself, after losing its worker or its result."""
    doing: Literal["setup", "unit"] | None = None
    """What an order on trial is in the middle of, and so what to blame if its worker dies."""


class Want(Struct, frozen=True, tag=True):
    ticket: str
    worker: str
    shelf: Shelf
    digests: list[str]
    derived: dict[str, str]
    """Keys of bundles. Each has its source, which is of no use if the bundle is there."""


class Interim(Struct, frozen=True, tag=True):
    """All that an order has come to so far, so that a slow unit holds back no finished one."""

    ticket: str
    outcome: Outcome


class Delivery(Struct, frozen=True):
    ticket: str
    chunks: list[tuple[str, bytes, bool]]
    """A digest, its next bytes, and whether those are its last."""
    is_last: bool
    bundles: list[bytes] = []


class Inquiry(Struct, frozen=True):
    packages: list[str]
    plan: str | None
    """Of an evaluation whose evaluator is pure."""


class Survey(Struct, frozen=True):
    """A worker's answer to an `Inquiry`."""

    name: str
    life: str
    """It is another each time that the worker starts."""
    holder: str
    """As a plan's `worker` names it."""
    provenance: dict[str, Any]
    missing: list[str]
    scope: str | None
