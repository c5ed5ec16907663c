"""Sees a server's evaluations through, each in a thread, whatever goes away in the meantime."""

import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import msgspec

from steelyard.core.errors import InputError, Outage, PlatformError, SteelyardError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json
from steelyard.core.stages import CandidateError
from steelyard.engine.beginning import RunOptions
from steelyard.engine.evaluating import finish
from steelyard.engine.plan import Plan
from steelyard.engine.workers import ClusterStore, Workers
from steelyard.server.logs import log, log_fault
from steelyard.store import evaluations, trials
from steelyard.store.evaluations import Stored
from steelyard.store.files import stays_inside
from steelyard.store.locks import locked

_RETRY_S = 1.0
_SILENCE_S = 120.0
_LOCK_ATTEMPTS = 20

Answers = Sequence[tuple[int, Answer]]


class _Feed:
    """Answers that a client has sent, which are in the store already."""

    def __init__(self) -> None:
        self.batches: deque[Answers] = deque()
        self.heard_at, self.lock = time.monotonic(), threading.Lock()
        self.ended = threading.Event()


class Runner:
    def __init__(self, database: ClusterStore) -> None:
        self.database = database
        self._feeds: dict[str, _Feed] = {}

    def take_up_unfinished(self) -> None:
        with self.database.reading() as connection:
            running = evaluations.newest(connection, None, state="running")
        for stored in reversed(running):
            self.take_up(stored)

    def take_up(self, stored: Stored) -> None:
        """If it was submitted to this server, and nothing is running it."""
        evaluation = stored.evaluation
        is_due = stored.submitter and evaluation.state == "running"
        if is_due and evaluation.id not in self._feeds and (lock := self.lock(evaluation.id)):
            self.start(stored, lock)

    def lock(self, evaluation_id: str) -> ExitStack | None:
        """None if it is running. One that has just stopped takes a moment to let go."""
        for _ in range(_LOCK_ATTEMPTS):
            with ExitStack() as held:
                if held.enter_context(locked(self.database.home.locks / evaluation_id, wait=False)):
                    return held.pop_all()
            time.sleep(0.05)
        return None

    def start(
        self,
        stored: Stored,
        lock: ExitStack,
        suspected_slow: Sequence[int] = (),
        checked: Workers | None = None,
    ) -> None:
        """It lets go of the lock at the end. The first attempt is made with `checked`."""
        self._feeds[stored.evaluation.id] = _Feed()
        options = RunOptions(
            suspected_slow=suspected_slow, show_waiting=partial(_log_waiting, stored)
        )
        running = partial(self._run, stored, lock, options, checked)
        threading.Thread(target=running, daemon=True).start()

    def wait_for(self, evaluation_id: str, seconds: float) -> None:
        if feed := self._feeds.get(evaluation_id):
            feed.ended.wait(seconds)

    def add_answers(self, evaluation_id: str, answers: Answers) -> None:
        with self.database.reading() as connection:
            stored = evaluations.find(connection, evaluation_id)
        if Plan.from_text(stored.plan).candidate:
            raise InputError(f"Evaluation {evaluation_id} gets its answers from its candidate.")
        check_answers(answers, stored.evaluation.trials)
        if feed := self._feeds.get(evaluation_id):
            with feed.lock:
                with self.database.writing() as connection:
                    trials.add_answers(connection, stored.key, answers)
                    kept = trials.answers_of(connection, stored.key, [n for n, _ in answers])
                feed.batches.append(list(kept.items()))
                feed.heard_at = time.monotonic()

    def _run(
        self, stored: Stored, lock: ExitStack, options: RunOptions, checked: Workers | None
    ) -> None:
        named = {"evaluation": stored.evaluation.id}
        log("evaluation started", **named, submitter=stored.submitter)
        with lock:
            lock.callback(lambda: self._feeds.pop(stored.evaluation.id).ended.set())
            try:
                while not self._ended(stored, options, checked):
                    checked = None
                    time.sleep(_RETRY_S)
                log("evaluation ended", **named)
            except SteelyardError as error:
                log("evaluation stopped", "warning", **named, cause=str(error))
                self._record(stored, str(error), error.exit_status)
            except Exception as error:
                log_fault(error, **named)
                self._record(stored, "The server met a fault in Steelyard. Its log has more.", 3)

    def _ended(self, stored: Stored, options: RunOptions, checked: Workers | None) -> bool:
        """It starts from what the store holds, so no trial is lost or counted twice."""
        try:
            with self.database.reading() as connection:
                (stored,) = evaluations.newest(connection, 1, key=stored.key)
            if stored.evaluation.state == "running":
                plan = Plan.from_text(stored.plan)
                arriving = None if plan.candidate else lambda first: self._arrivals(stored)
                with checked or self.database.crew(plan, patient=True) as workers:
                    finish(self.database, workers, stored, options, arriving)
        except Outage as error:
            _log_waiting(stored, str(error))
            self._feeds[stored.evaluation.id].heard_at = time.monotonic()
            return False
        return True

    def _record(self, stored: Stored, cause: str, exit_status: int) -> None:
        """In case that `finish` could not."""
        while True:
            with suppress(Outage), self.database.writing() as connection:
                if evaluations.state_of(connection, stored.key) == "running":
                    evaluations.set_state(connection, stored.key, "incomplete", cause, exit_status)
                return
            time.sleep(_RETRY_S)

    def _arrivals(self, stored: Stored) -> Generator[Answers, None, None]:
        feed = self._feeds[stored.evaluation.id]
        with feed.lock, self.database.reading() as connection:
            answered = trials.answered(connection, stored.key)
        while feed.batches or len(answered) < stored.evaluation.trials:
            batch = feed.batches.popleft() if feed.batches else []
            answered.update(trial for trial, _ in batch)
            if not batch and time.monotonic() - feed.heard_at > _SILENCE_S:
                raise PlatformError("The command that was asking its model has gone.")
            yield batch


def _log_waiting(stored: Stored, cause: str) -> None:
    log("evaluation waits", "warning", evaluation=stored.evaluation.id, cause=cause)


def check_answers(answers: Answers, trial_count: int) -> None:
    for trial, answer in answers:
        tokens = answer.input_tokens or 0, answer.output_tokens or 0
        try:
            text = answer.error or answer.value or ""
            content = from_json(text)
            if answer.error:
                msgspec.convert(content, CandidateError)
            names = msgspec.json.decode(answer.artifacts or "{}", type=dict[str, str])
            if not (text.isascii() and all(map(stays_inside, names))):
                raise ValueError("it must be ASCII JSON, with artifacts that stay in their folder")
            if not (0 <= trial < trial_count and 0 <= min(tokens) <= max(tokens) < 2**31):
                raise ValueError("a number is out of range")
        except (ValueError, RecursionError) as error:
            raise InputError(f"The answer for trial {trial} cannot be taken: {error}.") from None
