"""On a worker: runs orders in killable processes, just as this machine would run its own."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from importlib import invalidate_caches
from importlib.util import find_spec
from typing import Any, Literal

from msgspec import msgpack

from steelyard.cluster.bundles import bundled
from steelyard.cluster.messages import (
    CHUNK_BYTES,
    TASK_S,
    Inquiry,
    Interim,
    Order,
    Outcome,
    Survey,
    Want,
)
from steelyard.cluster.slots import Slots
from steelyard.cluster.supplies import Deliveries, Shortfall
from steelyard.core.program import Needs
from steelyard.engine.dispatch import Dispatch, Unit
from steelyard.engine.errands import holder_of
from steelyard.engine.machine_lock import machine_in_turn
from steelyard.engine.plan import Plan
from steelyard.engine.provenance import provenance
from steelyard.engine.reuse import purity_of
from steelyard.engine.wire import WORKER_NAME, Kind, Parcel
from steelyard.engine.worker import fault_of
from steelyard.store.home import Home

_NOT_FOR_PROGRAMS = ("STEELYARD_", "DASK_")
_TIDY_INTERVAL_S = 5.0
_OUTPUTS_KEPT_S, _FREE_INTERVAL_S = 24 * 3600, 3600
_TO_BE_HEARD_S = 0.2
_SHARED_BYTES = 64 << 20
_WAIT_FORGIVEN_S = 1.0
"""Or a slow link would shrink the batches, and so have to be crossed for every unit."""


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


class Host:
    def __init__(self, worker: Any, name: str | None = None, devices: Sequence[str] = ()) -> None:
        self._worker, self._devices = worker, list(devices)
        self._name = name or f"{socket.gethostname()}-{str(worker.name).rpartition(':')[2]}"
        self._life, self._machine = os.urandom(8).hex(), Home()
        self._home = Home(self._machine.folder / "worker")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_FOR_PROGRAMS)}
        environment |= {"STEELYARD_HOME": str(self._home.folder), WORKER_NAME: self._name}
        self._slots = Slots(worker.state.nthreads, devices, environment)
        self.deliveries = Deliveries(self._home)
        threading.Thread(target=self._keep_tidy, daemon=True).start()

    def run(self, order: Order, is_wanted: Callable[[], bool]) -> Outcome:
        outcome = Outcome(worker=self._worker.address, life=self._life, attempt=uuid.uuid4().hex)
        if self._life not in order.lives:
            return outcome

        shortfall, say = (
            Shortfall(order, self._home, outcome.worker),
            partial(self._say, order.topic),
        )
        derived: list[list[str]] = []

        waited_s = 0.0

        def errand(kind: int, content: bytes) -> None:
            nonlocal waited_s
            if kind == Kind.MADE:
                outcome.outputs[content.decode()] = None
            elif kind == Kind.DERIVED:
                derived.append(content.decode().split())
            elif want := shortfall.want_for(msgpack.decode(content, type=Parcel)):
                asked_at = time.monotonic()
                self.deliveries.fetch(want, say, is_wanted)
                waited_s = min(waited_s + time.monotonic() - asked_at, _WAIT_FORGIVEN_S)

        def announce(doing: Literal["setup", "unit"] | None) -> None:
            outcome.doing = doing
            say(Interim(order.ticket, outcome))
            time.sleep(_TO_BE_HEARD_S)

        units = (_Unit(position, order, outcome) for position in range(len(order.units)))
        alone = order.job.exclusive or order.on_trial
        try:
            with (
                machine_in_turn(self._machine, itself=alone),
                self._slots.pool_for(order.run) as pool,
            ):
                if order.on_trial:
                    announce("setup")
                    with closing(
                        Dispatch(pool, order.job, [_Blank()], errand=errand).events()
                    ) as ticks:
                        all(is_wanted() for _ in ticks)
                    announce("unit")
                start, told = time.monotonic(), 0
                dispatch = Dispatch(pool, order.job, units, until=start + TASK_S, errand=errand)
                with closing(dispatch.events()) as batches:
                    while is_wanted() and (events := next(batches, None)) is not None:
                        dispatch.until = start + TASK_S + waited_s
                        outcome.events += [(unit.position, *rest) for unit, *rest in events]  # type: ignore[misc]
                        if len(outcome.events) > told and time.monotonic() > start + 2 * TASK_S:
                            told = len(outcome.events)
                            say(Interim(order.ticket, outcome))
                outcome.took_s = time.monotonic() - start - waited_s
                if order.on_trial:  # the next one may kill this worker before Dask has the result
                    announce(None)
        except Exception as error:
            outcome.fault = fault_of(error)
        self._enclose(outcome, derived)
        return outcome

    def _enclose(self, outcome: Outcome, derived: list[list[str]]) -> None:
        room = CHUNK_BYTES
        for digest in outcome.outputs:
            if (size := self._home.outputs.path(digest).stat().st_size) <= room:
                outcome.outputs[digest], room = self._home.outputs.get(digest), room - size
        room = _SHARED_BYTES
        for keys in derived:
            if bundle := bundled(self._home.cache, keys, room):
                outcome.derived[keys[-1]], room = bundle, room - len(bundle)

    def survey(self, inquiry: Inquiry) -> Survey:
        invalidate_caches()  # packages may have been installed since this worker started
        missing = [name for name in inquiry.packages if not _is_installed(name)]
        purity = purity_of(Plan.from_text(inquiry.plan)) if inquiry.plan else None
        facts = provenance() | {"devices": self._devices}
        holder = holder_of(self._name, self._home)
        return Survey(
            self._name, self._life, holder, facts, missing, purity.scope if purity else None
        )

    def output(self, digest: str, offset: int) -> bytes:
        with self._home.outputs.open(digest) as file:
            return os.pread(file.fileno(), CHUNK_BYTES, offset)

    def end(self, run: str) -> None:
        self._slots.tidy(run)

    def _say(self, topic: str, message: Want | Interim) -> None:
        self._worker.log_event(topic, {"message": msgpack.encode(message)})

    def _free_outputs(self) -> None:
        """They are copies of what runs' owners keep."""
        self._home.outputs.free((), time.time() - _OUTPUTS_KEPT_S)

    def _keep_tidy(self) -> None:
        due = 0.0
        while True:
            if time.monotonic() >= due and self._slots.if_idle(self._free_outputs):
                due = time.monotonic() + _FREE_INTERVAL_S
            self._slots.tidy()
            time.sleep(_TIDY_INTERVAL_S)


def _is_installed(name: str) -> bool:
    """Finding a top-level module runs none of it."""
    try:
        return name.isidentifier() and find_spec(name) is not None
    except (ImportError, ValueError):
        return False
