"""On a worker: runs orders in killable processes, just as this machine would run its own."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import invalidate_caches
from importlib.util import find_spec
from typing import Any, BinaryIO

from msgspec import msgpack

from steelyard.cluster.messages import (
    CHUNK_BYTES,
    TASK_S,
    Delivery,
    Inquiry,
    Interim,
    Order,
    Outcome,
    Survey,
    Want,
)
from steelyard.cluster.slots import Slots
from steelyard.core.errors import PlatformError
from steelyard.core.program import Needs
from steelyard.engine.dispatch import Dispatch, Unit
from steelyard.engine.errands import holder_of
from steelyard.engine.plan import Plan
from steelyard.engine.provenance import provenance
from steelyard.engine.reuse import purity_of
from steelyard.engine.wire import WORKER_NAME, Kind, Parcel
from steelyard.engine.worker import fault_of
from steelyard.store.artifacts import Artifacts
from steelyard.store.home import Home
from steelyard.store.locks import shared_or_exclusive

_NOT_FOR_PROGRAMS = ("STEELYARD_", "DASK_")
_TIDY_INTERVAL_S = 5.0
_OUTPUTS_KEPT_S = 24 * 3600
_TO_BE_HEARD_S = 0.2


class _Unit(Unit):
    def __init__(self, position: int, order: Order, outcome: Outcome) -> None:
        self.position, self._outcome = position, outcome
        self._content, stages = order.units[position]
        self._limits = [order.needs[stage] for stage in stages]

    def encode(self) -> bytes:
        return self._content

    def noted(self, content: bytes) -> None:
        self._outcome.events.append((self.position, Kind.NOTE, content))
        self._limits = self._limits[1:] or self._limits

    def limits(self) -> Sequence[Needs | None]:
        return self._limits


class _Blank(Unit):
    def encode(self) -> bytes:
        return b""

    def noted(self, content: bytes) -> None:
        raise AssertionError("no program runs for it")

    def limits(self) -> Sequence[Needs | None]:
        return [None]


class _Awaited(ExitStack):
    """A parcel that is on its way."""

    def __init__(self, artifacts: Artifacts) -> None:
        super().__init__()
        self.artifacts, self.arrived = artifacts, threading.Event()
        self.file: BinaryIO | None = None


class Host:
    def __init__(self, worker: Any, name: str | None = None, devices: Sequence[str] = ()) -> None:
        self._worker, self._devices = worker, list(devices)
        self._name = name or f"{socket.gethostname()}-{str(worker.name).rpartition(':')[2]}"
        self._machine = Home()
        self._home = Home(self._machine.folder / "worker")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_FOR_PROGRAMS)}
        environment |= {"STEELYARD_HOME": str(self._home.folder), WORKER_NAME: self._name}
        self._slots = Slots(worker.state.nthreads, devices, environment)
        self._awaited: dict[str, _Awaited] = {}
        self._home.outputs.free((), time.time() - _OUTPUTS_KEPT_S)
        threading.Thread(target=self._keep_tidy, daemon=True).start()

    def run(self, order: Order, is_wanted: Callable[[], bool]) -> Outcome:
        outcome = Outcome(worker=self._worker.address, attempt=uuid.uuid4().hex)

        def errand(kind: int, content: bytes) -> None:
            if kind == Kind.WANT:
                self._fetch(order.topic, msgpack.decode(content, type=Parcel), is_wanted)
            else:
                outcome.outputs[content.decode()] = None

        def announce(*, is_setting_up: bool) -> None:
            outcome.is_setting_up = is_setting_up
            self._say(order.topic, Interim(order.ticket, outcome))
            time.sleep(_TO_BE_HEARD_S)

        units = (_Unit(position, order, outcome) for position in range(len(order.units)))
        alone = order.job.exclusive or order.on_trial
        try:
            with self._turn(alone=alone), self._slots.pool_for(order.run) as pool:
                if order.on_trial:
                    announce(is_setting_up=True)
                    with closing(
                        Dispatch(pool, order.job, [_Blank()], errand=errand).events()
                    ) as ticks:
                        all(is_wanted() for _ in ticks)
                    announce(is_setting_up=False)
                start, told = time.monotonic(), 0
                dispatch = Dispatch(pool, order.job, units, until=start + TASK_S, errand=errand)
                with closing(dispatch.events()) as batches:
                    while is_wanted() and (events := next(batches, None)) is not None:
                        outcome.events += [(unit.position, *rest) for unit, *rest in events]  # type: ignore[misc]
                        if len(outcome.events) > told and time.monotonic() > start + 2 * TASK_S:
                            told = len(outcome.events)
                            self._say(order.topic, Interim(order.ticket, outcome))
                outcome.took_s = time.monotonic() - start
                if order.on_trial:  # the next one may kill this worker before Dask has the result
                    self._say(order.topic, Interim(order.ticket, outcome))
        except Exception as error:
            outcome.fault = fault_of(error)
        room = CHUNK_BYTES
        for digest in outcome.outputs:
            if (size := self._home.outputs.path(digest).stat().st_size) <= room:
                outcome.outputs[digest], room = self._home.outputs.get(digest), room - size
        return outcome

    def survey(self, inquiry: Inquiry) -> Survey:
        invalidate_caches()  # packages may have been installed since this worker started
        missing = [name for name in inquiry.packages if not _is_installed(name)]
        purity = purity_of(Plan.from_text(inquiry.plan)) if inquiry.plan else None
        facts = provenance() | {"devices": self._devices}
        holder = holder_of(self._name, self._home)
        return Survey(self._name, holder, facts, missing, purity.scope if purity else None)

    def deliver(self, delivery: Delivery) -> None:
        if (awaited := self._awaited.get(delivery.ticket)) is None:
            return
        for digest, content, is_last in delivery.chunks:
            awaited.file = awaited.file or awaited.enter_context(
                awaited.artifacts.receiving(digest)
            )
            awaited.file.write(content)
            if is_last:
                awaited.file = None
                awaited.close()
        if delivery.is_last:
            awaited.arrived.set()

    def output(self, digest: str, offset: int) -> bytes:
        with self._home.outputs.open(digest) as file:
            return os.pread(file.fileno(), CHUNK_BYTES, offset)

    def end(self, run: str) -> None:
        self._slots.tidy(run)

    @contextmanager
    def _turn(self, *, alone: bool) -> Iterator[None]:
        """Among all of this machine's work. Whoever waits to be alone keeps newcomers out."""
        locks = self._machine.locks
        with ExitStack() as held:
            with shared_or_exclusive(
                locks / "turnstile", exclusive=True, before_waiting=lambda: None
            ):
                held.enter_context(
                    shared_or_exclusive(
                        locks / "machine", exclusive=alone, before_waiting=lambda: None
                    )
                )
            yield

    def _fetch(self, topic: str, parcel: Parcel, is_wanted: Callable[[], bool]) -> None:
        ticket = uuid.uuid4().hex
        awaited = self._awaited[ticket] = _Awaited(self._home.shelf(parcel.shelf))
        try:
            self._say(topic, Want(ticket, self._worker.address, parcel))
            while not awaited.arrived.wait(0.1):
                if not is_wanted():
                    raise PlatformError("The run has ended.")
        finally:
            del self._awaited[ticket]
            with suppress(Exception):  # half a file is thrown away
                awaited.close()

    def _say(self, topic: str, message: Want | Interim) -> None:
        self._worker.log_event(topic, {"message": msgpack.encode(message)})

    def _keep_tidy(self) -> None:
        while True:
            self._slots.tidy()
            time.sleep(_TIDY_INTERVAL_S)


def _is_installed(name: str) -> bool:
    """Finding a top-level module runs none of it."""
    try:
        return name.isidentifier() and find_spec(name) is not None
    except (ImportError, ValueError):
        return False
