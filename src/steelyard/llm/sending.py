"""Sends requests from several threads until every prompt has its replies, or one cannot."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from queue import Empty, SimpleQueue

from msgspec import Struct, structs

from steelyard.core.errors import InputError, PlatformError, SteelyardError
from steelyard.core.wording import counted, shortened
from steelyard.llm.budget import NOT_BILLED, Budget
from steelyard.llm.cache import Arrival
from steelyard.llm.faults import Adjusted, ModelError, Setback
from steelyard.llm.messages import Request, Response, Usage
from steelyard.llm.model import Backend
from steelyard.llm.pacing import LONGEST_WAIT_S, Pace, backoff_s
from steelyard.llm.replies import believable, replies_in

MAX_CONCURRENCY = 256

_MORE_RETRIES_WHEN_LIMITED = 4
_MOST_ADJUSTMENTS = 16
_WAIT_AFTER_FAULT_S = 2.0
# A stand-in such as "none" or "EMPTY" is no secret, and may be a word of a message or a program.
_SHORTEST_KEY_IN_FAULTS = 6
_SHORTEST_KEY_IN_REPLIES = 16


class Traffic(Struct, frozen=True, kw_only=True):
    """How replies are fetched. None of it changes what they are."""

    concurrency: int | None = None
    choices: int = 32
    """The most replies to ask for in one request."""
    retries: int = 5

    def __post_init__(self) -> None:
        if self.concurrency is not None and not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise InputError(f"--concurrency is {self.concurrency}. Give 1 to {MAX_CONCURRENCY}.")
        if self.choices < 1:
            raise InputError(f"--bs is {self.choices}. Give 1 or more.")
        if self.retries < 0:
            raise InputError(f"--retries is {self.retries}. Give 0 or more.")


@dataclass(frozen=True)
class Wanted:
    """Some samples of one prompt."""

    position: int
    samples: Sequence[int]
    request: Request
    attempts: int = 0
    adjustments: int = 0
    answered_before: int = 0
    """How many requests had been answered when this one first failed."""


class Sender:
    """A reply is saved by the thread that received it, before anything else can go wrong."""

    def __init__(
        self,
        backend: Backend,
        traffic: Traffic,
        budget: Budget,
        save: Callable[[Sequence[Arrival], float], None],
    ) -> None:
        self._arrivals: SimpleQueue[Sequence[Arrival] | None] = SimpleQueue()
        self.fault: BaseException | None = None
        self._backend, self._traffic, self._budget = backend, traffic, budget
        self._save = save
        self._threads = traffic.concurrency or backend.abilities().concurrency
        self._pace = Pace(self._threads)
        self._secrets = sorted(backend.secrets(), key=len, reverse=True)
        self._queue: deque[Wanted] = deque()
        self._under_way = self._backing_off = self._answered = 0
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._stopped_at, self._active_at = inf, time.monotonic()

    def start(self, wanted: Iterable[Wanted]) -> None:
        self._queue.extend(wanted)
        self._threads = min(self._threads, sum(len(each.samples) for each in self._queue))
        for _ in range(self._threads):
            # An interruption must not wait for a reply that may take minutes.
            threading.Thread(target=self._work, daemon=True).start()

    def next_batch(self, wait_s: float) -> Sequence[Arrival] | None:
        """Empty if nothing came in that time. None at the end, when `fault` says how it went."""
        try:
            return self._arrivals.get(timeout=wait_s)
        except Empty:
            now, limit_s = time.monotonic(), self._backend.model.timeout_s
        # A library's timeout is for each read, so a server that trickles never meets it.
        if self._backend.endpoint and self._under_way and now > self._active_at + 2 * limit_s:
            cause = f"{self._backend.endpoint} has finished no reply in {2 * limit_s:g} s."
            self.stop(ModelError(f"{cause} If it is only slow, raise --request-timeout."))
        return None if now > self._stopped_at + _WAIT_AFTER_FAULT_S else ()

    def stop(self, fault: BaseException | None = None) -> None:
        """Send nothing more. Replies that are under way are still saved, if they come soon."""
        with self._changed:
            if not self._stopping.is_set():
                self.fault, self._stopped_at = fault or self.fault, time.monotonic()
            self._stopping.set()
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            while call := self._next_call():
                self._send(call)
        except Exception as error:
            self.stop(self._without_secrets(error))
        finally:
            with self._changed:
                self._threads -= 1
                if not self._threads:
                    self._arrivals.put(None)

    def _next_call(self) -> list[Wanted]:
        with self._changed:
            while not self._stopping.is_set():
                idle = not self._under_way and not self._backing_off
                if idle and not self._queue:
                    break
                if self._queue and self._pace.allows(self._under_way + self._backing_off):
                    if call := self._reserved_call():
                        return call
                    if idle:
                        raise self._budget.reached(self._queue[0].request)
                self._changed.wait(self._pace.pause_s() or None)
            return []

    def _reserved_call(self) -> list[Wanted]:
        abilities = self._backend.abilities()
        call: list[Wanted] = []
        while self._queue and len(call) < abilities.prompts:
            wanted = self._queue[0]
            count = min(len(wanted.samples), wanted.request.choices, abilities.choices)
            request = self._budget.reserve(structs.replace(wanted.request, choices=count))
            if request is None:
                break
            self._queue.popleft()
            call.append(replace(wanted, samples=wanted.samples[: request.choices], request=request))
            if rest := wanted.samples[request.choices :]:
                self._queue.appendleft(replace(wanted, samples=rest))
        if call:
            self._under_way += 1
            self._active_at = time.monotonic()
            if self._budget.limit_usd is not None:  # a kill must not free what may be billed
                self._save([], self._budget.committed_usd)
        return call

    def _send(self, call: list[Wanted]) -> None:
        sent_at = time.monotonic()
        try:
            responses = self._backend.complete([wanted.request for wanted in call])
        except Exception as error:
            billed = isinstance(error, Setback) and error.maybe_billed
            with self._changed:
                self._settle(call, [None if billed else NOT_BILLED] * len(call), [])
                wait_s = self._failed(call, error, sent_at)
            return self._retry(call, error, wait_s)
        wall_s, responses = time.monotonic() - sent_at, list(map(believable, responses))
        with self._changed:
            if not (empty := self._received(call, responses, wall_s)):
                return None
            setback = Setback("The server's answer held no reply")
            wait_s = self._failed(empty, setback, sent_at)
        return self._retry(empty, setback, wait_s)

    def _received(
        self, call: list[Wanted], responses: Sequence[Response], wall_s: float
    ) -> list[Wanted]:
        """Save the replies, and ask again for any that are short. Returns what got none at all."""
        arrivals: list[Arrival] = []
        empty = []
        for wanted, response in zip(call, responses, strict=True):
            replies = replies_in(wanted.request, response, wall_s)
            for sample, reply in zip(wanted.samples, replies, strict=False):
                text, served_by = self._struck(reply.text), self._struck(reply.served_by)
                reply = structs.replace(reply, text=text, served_by=served_by)
                arrivals.append((wanted.position, sample, reply))
            if not replies:
                empty.append(wanted)
            elif rest := wanted.samples[len(replies) :]:
                # In requests of the size that the server filled, which can then go side by side.
                request = structs.replace(wanted.request, choices=len(replies))
                self._queue.appendleft(Wanted(wanted.position, rest, request))
        self._settle(call, [response.usage for response in responses], arrivals)
        if arrivals:
            self._answered += 1
            self._pace.answered()
            self._arrivals.put(arrivals)
        return empty

    def _settle(
        self, call: list[Wanted], usages: Sequence[Usage | None], arrivals: Sequence[Arrival]
    ) -> None:
        for wanted, usage in zip(call, usages, strict=True):
            self._budget.settle(wanted.request, usage)
        self._under_way -= 1
        self._changed.notify_all()
        self._save(arrivals, self._budget.committed_usd)

    def _failed(self, call: list[Wanted], error: Exception, sent_at: float) -> float | None:
        """How long to wait before asking again, or None to give up on this call alone."""
        first = call[0]
        if isinstance(error, Adjusted) and first.adjustments < _MOST_ADJUSTMENTS:
            self._backing_off += 1
            return 0.0
        if not isinstance(error, Setback):
            self.stop(self._without_secrets(error))
            return None
        cause = str(error).rstrip(".")
        if (error.retry_after_s or 0) > LONGEST_WAIT_S:
            wait = f"{error.retry_after_s:,.0f} s"
            self.stop(self._without_secrets(ModelError(f"{cause}. It asks us to wait {wait}.")))
            return None
        self._pace.set_back(error, sent_at)
        attempts = self._attempts(first, error)
        limited = _is_rate_limit(error) and self._traffic.retries
        if attempts <= self._traffic.retries + (_MORE_RETRIES_WHEN_LIMITED if limited else 0):
            self._backing_off += 1
            return backoff_s(error, attempts)
        fault = ModelError(f"{cause}. Gave up after {counted(attempts, 'attempt')}.")
        if not self._stopping.is_set():
            self.fault = self._without_secrets(fault)
        # While other prompts are being answered, this one is no reason to stop them.
        if not first.attempts or self._answered == first.answered_before:
            self.stop()
        return None

    def _attempts(self, wanted: Wanted, setback: Setback) -> int:
        """A rate limit under which other requests get through is no outage."""
        passing = _is_rate_limit(setback) and self._answered > wanted.answered_before
        return 1 if passing else wanted.attempts + 1

    def _retry(self, call: list[Wanted], error: Exception, wait_s: float | None) -> None:
        if wait_s is None:
            return
        with self._changed:
            again = [self._after(wanted, error) for wanted in call]
        self._stopping.wait(wait_s)
        with self._changed:
            self._backing_off -= 1
            self._queue.extendleft(reversed(again))
            self._changed.notify_all()

    def _after(self, wanted: Wanted, error: Exception) -> Wanted:
        if not isinstance(error, Setback):
            return replace(wanted, adjustments=wanted.adjustments + 1)
        attempts = self._attempts(wanted, error)
        answered_before = self._answered if attempts == 1 else wanted.answered_before
        return replace(wanted, attempts=attempts, answered_before=answered_before)

    def _without_secrets(self, error: Exception) -> SteelyardError:
        message = str(error)
        if not isinstance(error, SteelyardError):
            name = self._backend.model.backend
            message = f"The {name} backend failed with {type(error).__name__}: {message}"
        message = shortened(self._struck(message, _SHORTEST_KEY_IN_FAULTS), 2000)
        return InputError(message) if isinstance(error, InputError) else PlatformError(message)

    def _struck(self, text: str, shortest: int = _SHORTEST_KEY_IN_REPLIES) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]") if len(secret) >= shortest else text
        return text


def _is_rate_limit(setback: Setback) -> bool:
    return setback.overloaded and not setback.maybe_billed
