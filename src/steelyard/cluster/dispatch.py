"""Hands units to Dask in batches, and reports what becomes of each. Dask places the batches."""

import uuid
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from math import ceil
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Generic, NamedTuple

from steelyard.cluster.connection import WorkerLost
from steelyard.cluster.messages import CHUNK_BYTES, TASK_S, Member, Order, Outcome
from steelyard.core import errors
from steelyard.core.program import Needs
from steelyard.engine.dispatch import Event, U
from steelyard.engine.wire import Fault, Job, Kind

if TYPE_CHECKING:
    from steelyard.cluster.crew import DaskCrew

_TICK_S = 0.025
_LARGEST_BATCH = 4096
_BATCHES_IN_A_SLOT = 2
"""One runs while the next is on its way."""
_MOST_QUEUED = 50_000
_SPLIT_INTO = 8
_KILLS_TO_BLAME = 2


class _Batch(NamedTuple, Generic[U]):
    units: list[U]
    losses: int = 0
    """How many workers have died while they held it."""
    kills: int = 0
    """How many of those were running it, and nothing else."""

    @property
    def is_on_trial(self) -> bool:
        return self.losses > 1 and len(self.units) == 1


class _Lane(Generic[U]):
    """The units of one job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.queue: deque[U] = deque()
        self.suspects: deque[_Batch[U]] = deque()
        self.in_flight, self.batch_size = 0, 1


class _Flight(Generic[U]):
    def __init__(self, lane: _Lane[U], batch: _Batch[U], members: dict[str, Member]) -> None:
        self.lane, self.batch, self.members = lane, batch, members
        """The members by their lives."""
        self.ticket = uuid.uuid4().hex
        self._heard, self._ended = 0, set[int]()
        self._attempt = ""

    def hear(self, outcome: Outcome, events: list[Event[U]]) -> None:
        """Each outcome repeats what the one before it said, unless it is of another attempt."""
        if self._heard and outcome.attempt != self._attempt:
            return  # its scores may be of other answers than those that were heard
        self._attempt = outcome.attempt
        for position, kind, content in outcome.events[self._heard :]:
            if kind == Kind.NOTE:
                self.batch.units[position].noted(content)
            else:
                self._ended.add(position)
                events.append((self.batch.units[position], kind, content))
        self._heard = max(self._heard, len(outcome.events))

    @property
    def rest(self) -> list[U]:
        return [
            unit for position, unit in enumerate(self.batch.units) if position not in self._ended
        ]


class ClusterDispatch(Generic[U]):
    """Gives the same events as the local `Dispatch`. A lost worker's units run again."""

    def __init__(self, crew: "DaskCrew", job: Job, units: Iterable[U | None]) -> None:
        self._crew, self._job, self._source = crew, job, iter(units)
        self._more_to_come = True
        self._lanes: dict[Job, _Lane[U]] = {}
        self._fed: _Lane[U] | None = None
        self._flights: dict[Future[Outcome], _Flight[U]] = {}
        self._landed: SimpleQueue[Future[Outcome]] = SimpleQueue()
        self._timer: str | None = None

    def retry(self, unit: U) -> None:
        self._lane_of(unit).queue.append(unit)

    def events(self) -> Generator[list[Event[U]], None, None]:
        try:
            while self._send():
                events: list[Event[U]] = []
                fault = self._listen(events)
                yield events
                if fault:
                    raise getattr(errors, fault.error, errors.PlatformError)(fault.message)
        finally:
            self._crew.held_up_by([])
            for future, flight in self._flights.items():
                future.cancel()
                del self._crew.connection.interims[flight.ticket]

    def _lane_of(self, unit: U, *, apart: bool = False) -> _Lane[U]:
        job = unit.job(self._job, apart=apart)
        return self._lanes.get(job) or self._lanes.setdefault(job, _Lane(job))

    def _send(self) -> bool:
        """False once there is no work left anywhere."""
        self._fill(1)
        starved = []
        for lane in list(self._lanes.values()):
            if not (lane.queue or lane.suspects):
                continue
            members = self._members(lane.job)
            starved += [] if members else [lane.job.pool]
            slots = len(members) if lane.job.exclusive else sum(each.slots for each in members)
            while lane.in_flight < _BATCHES_IN_A_SLOT * slots:
                if lane is self._fed:
                    self._fill(lane.batch_size * slots)
                if lane.suspects:
                    self._launch(lane, lane.suspects.popleft(), members)
                elif lane.queue:
                    size = min(lane.batch_size, ceil(len(lane.queue) / slots))
                    self._launch(lane, _Batch([lane.queue.popleft() for _ in range(size)]), members)
                else:
                    break
        self._crew.held_up_by(starved)
        busy = any(lane.queue or lane.suspects for lane in self._lanes.values())
        return busy or bool(self._flights) or self._more_to_come

    def _fill(self, count: int) -> None:
        if sum(len(lane.queue) for lane in self._lanes.values()) > _MOST_QUEUED:
            return
        try:
            while not (self._fed and len(self._fed.queue) >= count):
                if (unit := next(self._source)) is None:
                    break
                self._fed = self._lane_of(unit)
                self._fed.queue.append(unit)
        except StopIteration:
            self._more_to_come = False

    def _members(self, job: Job) -> list[Member]:
        members = self._crew.members(job.pool)
        if not (job.exclusive and members):
            return members
        # Times from two machines do not compare, so one takes them all while it lasts.
        chosen = min(members, key=lambda each: (each.address != self._timer, each.name))
        self._timer = chosen.address
        return [chosen]

    def _launch(self, lane: _Lane[U], batch: _Batch[U], members: list[Member]) -> None:
        needs: dict[Needs | None, int] = {}
        units, size = [], 0
        for unit in batch.units:
            units.append((unit.encode(), [needs.setdefault(n, len(needs)) for n in unit.limits()]))
            if (size := size + len(units[-1][0])) > CHUNK_BYTES:
                break
        lane.queue.extendleft(reversed(batch.units[len(units) :]))
        batch = batch._replace(units=batch.units[: len(units)])
        crew = self._crew
        flight = _Flight(lane, batch, {crew.life_of(each): each for each in members})
        order = Order(
            crew.run,
            crew.connection.topic,
            lane.job,
            units,
            list(needs),
            flight.ticket,
            batch.is_on_trial,
            list(flight.members),
        )
        future = crew.connection.submit(order, [each.address for each in members], crew.priority)
        self._flights[future] = flight
        lane.in_flight += 1
        future.add_done_callback(self._landed.put)

    def _listen(self, events: list[Event[U]]) -> Fault | None:
        try:
            landed = [self._landed.get(timeout=_TICK_S)]
        except Empty:
            landed, present = [], self._crew.connection.members
            # Dask would keep these for workers that are never coming back.
            for future, flight in self._flights.items():
                if not any(each.address in present for each in flight.members.values()):
                    future.cancel()
        while not self._landed.empty():
            landed.append(self._landed.get())
        for flight in self._flights.values():
            if interim := self._crew.connection.interims[flight.ticket]:
                self._hear(flight, interim, events)
        faults = [self._land(future, events) for future in landed]
        return next(filter(None, faults), None)

    def _hear(self, flight: _Flight[U], outcome: Outcome, events: list[Event[U]]) -> None:
        flight.hear(outcome, events)
        self._crew.used[outcome.life] = flight.members[outcome.life]

    def _land(self, future: Future[Outcome], events: list[Event[U]]) -> Fault | None:
        flight, connection = self._flights.pop(future), self._crew.connection
        lane, interim = flight.lane, connection.interims.pop(flight.ticket)
        lane.in_flight -= 1
        error = WorkerLost() if future.cancelled() else future.exception()
        if error and not isinstance(error, WorkerLost | errors.Outage):
            raise error
        is_set_back = isinstance(error, errors.Outage)
        self._crew.setback = f"Trials have to run again. {error}" if is_set_back else None
        if error:
            if interim:
                self._hear(flight, interim, events)
            batch = flight.batch._replace(units=flight.rest)
            if batch.units and isinstance(error, WorkerLost) and not connection.trouble:
                return self._suspect(batch, interim.doing if interim else None, events)
            self._send_again(batch)
            return None
        if (outcome := future.result()).life not in flight.members:
            if interim:  # from before the restart
                self._hear(flight, interim, events)
            self._crew.has_restarted(outcome.worker, outcome.life)
            self._send_again(flight.batch._replace(units=flight.rest))
            return outcome.fault
        self._hear(flight, outcome, events)
        for unit in reversed(rest := flight.rest):
            self._lane_of(unit).queue.appendleft(unit)
        fitting = 0.8 * TASK_S * (len(flight.batch.units) - len(rest)) / max(outcome.took_s, 1e-4)
        lane.batch_size = min(max(int(fitting), 1), 8 * lane.batch_size, _LARGEST_BATCH)
        return outcome.fault

    def _suspect(self, batch: _Batch[U], doing: str | None, events: list[Event[U]]) -> Fault | None:
        """Any of a dead worker's units may be the cause, so only one that ran alone is blamed."""
        units, losses, kills = batch.units, batch.losses + 1, batch.kills + (doing is not None)
        if kills == _KILLS_TO_BLAME:
            if doing == "setup":
                cause = f"A program's setup killed its worker {losses} times. It may lack memory."
                return Fault(errors.PlatformError.__name__, cause)
            events.append((units[0], Kind.LOST, f"killed its worker {losses} times".encode()))
            return None
        size = len(units) if losses == 1 else ceil(len(units) / _SPLIT_INTO)
        for start in range(0, len(units), size):
            self._send_again(_Batch(units[start : start + size], losses, kills))
        return None

    def _send_again(self, batch: _Batch[U]) -> None:
        """An answer may have come in the meantime, so that a unit now belongs in another pool."""
        by_lane: dict[_Lane[U], list[U]] = {}
        for unit in batch.units:
            by_lane.setdefault(self._lane_of(unit, apart=batch.is_on_trial), []).append(unit)
        for lane, units in by_lane.items():
            lane.suspects.append(batch._replace(units=units))
