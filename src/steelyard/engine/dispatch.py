"""Keeps a pool's workers supplied with units of work, and reports what becomes of each."""

import select
import signal
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from math import ceil, inf
from typing import Generic, Protocol, TypeVar

from msgspec import msgpack

from steelyard.core import errors
from steelyard.core.program import Needs
from steelyard.engine.pool import Pool, Worker
from steelyard.engine.wire import TIME_SLICE_S, Fault, Job, Kind
from steelyard.process.memory import resident_bytes
from steelyard.process.signals import SENT_BY_OTHERS

_LARGEST_BATCH = 512
_TICK_S = 0.025
_DYING_GRACE_S = 1.0


class Unit(Protocol):
    __slots__ = ()

    def encode(self) -> bytes: ...

    def noted(self, content: bytes) -> None:
        """Take a note from the worker. It comes before the unit's end."""

    def limits(self) -> Sequence[Needs | None]:
        """Of what the worker does until each note that is still to come, and then its result."""

    def job(self, usual: Job, *, apart: bool = False) -> Job:
        """On a cluster, a unit may go through several. With `apart`, each runs one program."""
        return usual


U = TypeVar("U", bound=Unit)
Event = tuple[U, int, bytes]
"""A unit with `Kind.RESULT` and its result, or with another kind and what became of its worker."""


class _Assignment(Generic[U]):
    def __init__(self, worker: Worker, units: deque[U], ready: bool) -> None:
        self.worker, self.units, self.ready = worker, units, ready
        self.sent_at = self.heard_at = time.monotonic()
        self.size = len(units)

    def overrun(self) -> tuple[Kind, str] | None:
        needs = self.units[0].limits()[0] if self.ready and self.units else None
        if needs and needs.timeout_s and time.monotonic() > self.heard_at + needs.timeout_s:
            return Kind.LATE, needs.too_slow
        if needs and needs.memory_mb and resident_bytes(self.worker.pid) > needs.memory_mb << 20:
            return Kind.BLOATED, needs.too_large
        return None


class Dispatch(Generic[U]):
    """Runs in the calling thread. Batches grow while units are quick, and shrink when not.

    None among the units means that the next one is not there yet.
    """

    def __init__(
        self,
        pool: Pool,
        job: Job,
        units: Iterable[U | None],
        *,
        until: float = inf,
        errand: Callable[[int, bytes], None] = lambda kind, content: None,
    ) -> None:
        """No batch but the first starts after `until`. `errand` takes a cluster's frames."""
        self._pool, self._job, self._source = pool, job, iter(units)
        self.until, self._errand = until, errand
        self._has_begun = False
        self._more_to_come = True
        self._queue: deque[U] = deque()
        self._assignments: dict[int, _Assignment[U]] = {}
        self._poller = select.poll()
        self._batch_size = 1

    def retry(self, unit: U) -> None:
        self._queue.appendleft(unit)

    def events(self) -> Generator[list[Event[U]], None, None]:
        """Yields at least every 25 ms. A worker's fault is raised. Closing this kills the work."""
        try:
            while self._assign():
                events: list[Event[U]] = []
                fault = self._listen(events)
                # Workers go on while the caller deals with results, but not past a lost one.
                if not fault and all(kind == Kind.RESULT for _, kind, _ in events):
                    self._assign()
                yield events
                if fault:
                    raise getattr(errors, fault.error, errors.PlatformError)(fault.message)
        finally:
            for assignment in list(self._assignments.values()):
                self._pool.discard(self._release(assignment))

    def _assign(self) -> bool:
        """Give work to every worker that can be had. False once there is none left anywhere."""
        if self._has_begun and time.monotonic() > self.until:
            return bool(self._assignments)
        self._has_begun = True
        while self._fill(1) and (worker := self._pool.borrow(wait=not self._assignments)):
            size = min(self._batch_size, ceil(len(self._queue) / self._pool.size))
            units = deque(self._queue.popleft() for _ in range(size))
            assignment = _Assignment(worker, units, ready=worker.job == self._job)
            self._assignments[worker.socket.fileno()] = assignment
            self._poller.register(worker.socket, select.POLLIN)
            worker.send(self._job, [unit.encode() for unit in units])
        # Making units can take time, which is best spent while the workers are busy.
        self._fill(self._batch_size * self._pool.size)
        return bool(self._assignments or self._queue) or self._more_to_come

    def _fill(self, count: int) -> bool:
        try:
            while len(self._queue) < count and (unit := next(self._source)) is not None:
                self._queue.append(unit)
        except StopIteration:
            self._more_to_come = False
        return bool(self._queue)

    def _listen(self, events: list[Event[U]]) -> Fault | None:
        speaking = {descriptor for descriptor, _ in self._poller.poll(_TICK_S * 1000)}
        for descriptor, assignment in list(self._assignments.items()):
            if descriptor in speaking:
                if fault := self._hear(assignment, events):
                    return fault
            elif time.monotonic() - assignment.heard_at < TIME_SLICE_S:
                continue
            elif overrun := assignment.overrun():
                self._pool.discard(self._release(assignment))
                self._end_early(assignment, *overrun, events)
            elif not assignment.worker.alive and descriptor not in dict(self._poller.poll(0)):
                # A process that it forked is keeping its socket open.
                return self._lose(assignment, events)
        return None

    def _hear(self, assignment: _Assignment[U], events: list[Event[U]]) -> Fault | None:
        frames = assignment.worker.receive()
        if frames is None:
            return self._lose(assignment, events)
        assignment.heard_at = time.monotonic()
        units = assignment.units
        for kind, content in frames:
            if kind == Kind.NOTE:
                units[0].noted(content)
            elif kind == Kind.RESULT:
                events.append((units.popleft(), kind, content))
            elif kind == Kind.READY:
                assignment.ready = True
            elif kind == Kind.END:
                self._finish(assignment)
            elif kind in (Kind.MADE, Kind.DERIVED):
                self._errand(kind, content)
            elif kind == Kind.WANT:
                self._errand(kind, content)
                assignment.worker.go_on()
                assignment.heard_at = time.monotonic()
            else:
                self._pool.discard(self._release(assignment), _DYING_GRACE_S)
                return msgpack.decode(content, type=Fault)
        return None

    def _finish(self, assignment: _Assignment[U]) -> None:
        done = assignment.size - len(assignment.units)
        quick = time.monotonic() - assignment.sent_at < TIME_SLICE_S / 2
        self._batch_size = min(2 * done if quick else done, _LARGEST_BATCH)
        self._queue.extendleft(reversed(assignment.units))
        self._pool.give_back(self._release(assignment))

    def _lose(self, assignment: _Assignment[U], events: list[Event[U]]) -> Fault | None:
        code = self._pool.discard(self._release(assignment), _DYING_GRACE_S)
        cause = f"ended with status {code}"
        if code < 0:
            cause = f"died of signal {-code} ({signal.strsignal(-code)})"
        if not assignment.ready:
            return Fault(errors.PlatformError.__name__, f"A worker {cause} while it was set up.")
        self._end_early(
            assignment, Kind.KILLED if code in SENT_BY_OTHERS else Kind.LOST, cause, events
        )
        return None

    def _end_early(
        self, assignment: _Assignment[U], kind: Kind, cause: str, events: list[Event[U]]
    ) -> None:
        if assignment.units:
            events.append((assignment.units.popleft(), kind, cause.encode()))
            self._queue.extendleft(reversed(assignment.units))

    def _release(self, assignment: _Assignment[U]) -> Worker:
        descriptor = assignment.worker.socket.fileno()
        del self._assignments[descriptor]
        self._poller.unregister(descriptor)
        return assignment.worker


class Dispatching(Protocol[U]):
    def retry(self, unit: U) -> None: ...

    def events(self) -> Generator[list[Event[U]], None, None]: ...


class Executor(Protocol):
    """Where units run: in this machine's own processes, or on a cluster."""

    def dispatch(self, job: Job, units: Iterable[U | None]) -> Dispatching[U]: ...


class LocalExecutor(Pool):
    def dispatch(self, job: Job, units: Iterable[U | None]) -> Dispatch[U]:
        return Dispatch(self, job, units)


class _Request(Unit):
    def __init__(self, number: int, content: bytes, needs: Needs | None) -> None:
        self.number, self.content, self.needs = number, content, needs

    def encode(self) -> bytes:
        return self.content

    def noted(self, content: bytes) -> None:
        raise AssertionError("this handler sends no notes")

    def limits(self) -> Sequence[Needs | None]:
        return [self.needs]


def results_of(
    executor: Executor,
    job: Job,
    contents: Iterable[bytes],
    title: str,
    needs: Needs | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[bytes]:
    """The results of units that must all succeed, in their order. `title` names what runs."""
    results: dict[int, bytes] = {}
    units = (_Request(number, content, needs) for number, content in enumerate(contents))
    with closing(executor.dispatch(job, units).events()) as batches:
        for events in batches:
            meanwhile()
            for unit, kind, content in events:
                if kind != Kind.RESULT:
                    raise errors.ProgramError(f"{title} {content.decode()}.")
                results[unit.number] = content
    return [results[number] for number in range(len(results))]
