"""Sees a server's evaluations through, each in its turn, whatever goes away in the meantime."""

import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import msgspec

from steelyard.cluster.crew import DaskCrew, DaskStore, GaveWay, absence, pools_of
from steelyard.core.errors import InputError, Outage, PlatformError, SteelyardError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json
from steelyard.core.stages import CandidateError
from steelyard.core.wording import counted
from steelyard.engine.beginning import RunOptions
from steelyard.engine.evaluating import finish
from steelyard.engine.plan import Plan
from steelyard.server.line import Demand, Line
from steelyard.server.logs import log, log_fault
from steelyard.store import catalogue, evaluations, trials
from steelyard.store.evaluations import Stored
from steelyard.store.files import stays_inside
from steelyard.store.locks import locked

_RETRY_S = 1.0
_SILENCE_S = 120.0
_LOCK_ATTEMPTS = 20
_LINE_INTERVAL_S = 0.2
_SWEEP_INTERVAL_S = 60.0

Answers = Sequence[tuple[int, Answer]]


class _Charge:
    """An unfinished evaluation. While it waits its turn, this is all that it costs."""

    def __init__(self, stored: Stored, demand: Demand, suspected_slow: Sequence[int]) -> None:
        self.id, self.key, self.submitter = stored.evaluation.id, stored.key, stored.submitter
        self.demand, self.suspected_slow = demand, suspected_slow
        self.explained: str | None = None
        """What the store was last told that it waits for."""
        self.batches: deque[Answers] | None = None
        """While it runs: answers that a client has sent, which are in the store already."""
        self.heard_at, self.feeding = time.monotonic(), threading.Lock()
        self.ended = threading.Event()


class Runner:
    def __init__(self, database: DaskStore, most_running: int) -> None:
        self.database = database
        self._charges: dict[str, _Charge] = {}
        self._line, self._changing = Line(most_running), threading.Lock()

    def start(self) -> None:
        """With the evaluations that the last server left unfinished."""
        with self.database.reading() as connection:
            running = evaluations.newest(connection, None, state="running")
        for stored in reversed(running):
            self.take_up(stored)
        threading.Thread(target=self._keep_line_moving, daemon=True).start()

    def take_up(
        self, stored: Stored, suspected_slow: Sequence[int] = (), checked: DaskCrew | None = None
    ) -> None:
        """If it was submitted to this server. `checked` serves only if its turn is now."""
        if not (stored.submitter and stored.evaluation.state == "running"):
            return
        plan, is_fed = Plan.from_text(stored.plan), False
        if plan.candidate is None:
            with self.database.reading() as connection:
                is_fed = trials.count_answered(connection, stored.key) < plan.trials
        new = _Charge(stored, Demand(pools_of(plan), is_fed), suspected_slow)
        with self._changing:
            if (charge := self._charges.setdefault(new.id, new)) is new:
                self._line.join(new.demand, new.id)
            else:  # it may have been cancelled and resumed while it waited
                charge.explained, charge.heard_at = None, new.heard_at
            self._admit({new.id: checked} if checked else {})

    def lock(self, evaluation_id: str) -> ExitStack | None:
        """None if it is running. One that has just stopped takes a moment to let go."""
        for _ in range(_LOCK_ATTEMPTS):
            with ExitStack() as held:
                if held.enter_context(locked(self.database.home.locks / evaluation_id, wait=False)):
                    return held.pop_all()
            time.sleep(0.05)
        return None

    def wait_for(self, evaluation_id: str, seconds: float) -> None:
        if charge := self._charges.get(evaluation_id):
            charge.ended.wait(seconds)

    def add_answers(self, evaluation_id: str, answers: Answers) -> None:
        with self.database.reading() as connection:
            stored = evaluations.find(connection, evaluation_id)
        if Plan.from_text(stored.plan).candidate:
            raise InputError(f"Evaluation {evaluation_id} gets its answers from its candidate.")
        check_answers(answers, stored.evaluation.trials)
        if charge := self._charges.get(evaluation_id):
            with charge.feeding:
                with self.database.writing() as connection:
                    trials.add_answers(connection, stored.key, answers)
                    kept = trials.answers_of(connection, stored.key, [n for n, _ in answers])
                if kept and (batches := charge.batches) is not None:
                    batches.append(list(kept.items()))
                charge.heard_at = time.monotonic()

    def _staffed(self) -> set[str]:
        return {each.pool for each in self.database.connection.members.values()}

    def _admit(self, checked: dict[str, DaskCrew]) -> None:
        for each in self._line.admitted(self._staffed()):
            arguments = self._charges[each], checked.get(each)
            threading.Thread(target=self._take_turn, args=arguments, daemon=True).start()

    def _keep_line_moving(self) -> None:
        swept_at = time.monotonic()
        while True:
            if is_sweeping := time.monotonic() - swept_at > _SWEEP_INTERVAL_S:
                swept_at = time.monotonic()
            try:
                with self._changing, suppress(PlatformError):
                    self._admit({})
                    self._explain_waits(everyones=is_sweeping)
            except Exception as error:  # without this thread, a new worker would get no work
                log_fault(error)
            time.sleep(_LINE_INTERVAL_S)

    def _explain_waits(self, *, everyones: bool) -> None:
        """Any that turn out to be cancelled or deleted leave the line."""
        due: dict[_Charge, str] = {}
        for demand, waiting in self._line.waiting.items():
            cause = self._cause_of_wait(demand)
            charges = (self._charges[each] for each in waiting)
            due |= {each: cause for each in charges if everyones or each.explained != cause}
        if not due:
            return
        with self.database.writing() as connection:
            live = {e for e in due if catalogue.count(connection, id=e.id, state="running")}
            for charge in live:
                evaluations.set_columns(connection, charge.key, waiting=due[charge])
        for charge, cause in due.items():
            if charge not in live:
                self._line.leave(charge.demand, charge.id)
                self._charges.pop(charge.id).ended.set()
            elif charge.explained != cause:
                charge.explained = cause
                _log_waiting(charge.id, cause)

    def _cause_of_wait(self, demand: Demand) -> str:
        if empty := demand.pools - self._staffed():
            return absence(self.database.connection, min(empty))
        most = counted(self._line.most_running, "evaluation")
        return f"It waits its turn, as the server runs at most {most} at once on the same pools."

    def _take_turn(self, charge: _Charge, checked: DaskCrew | None) -> None:
        log("evaluation started", evaluation=charge.id, submitter=charge.submitter)
        # It is forgotten under its lock, so that whoever resumes it starts it again.
        with ExitStack() as held:
            is_over = True
            try:
                held.enter_context(locked(self.database.home.locks / charge.id))
                while not self._ended(charge, checked):
                    checked = None
                    time.sleep(_RETRY_S)
                log("evaluation ended", evaluation=charge.id)
            except GaveWay as error:
                log("evaluation gave way", "warning", evaluation=charge.id, cause=str(error))
                is_over = False
            except SteelyardError as error:
                log("evaluation stopped", "warning", evaluation=charge.id, cause=str(error))
                self._record(charge, str(error), error.exit_status)
            except Exception as error:
                log_fault(error, evaluation=charge.id)
                self._record(charge, "The server met a fault in Steelyard. Its log has more.", 3)
            finally:
                self._pass_turn_on(charge, is_over=is_over)

    def _pass_turn_on(self, charge: _Charge, *, is_over: bool) -> None:
        with self._changing:
            charge.batches = charge.explained = None
            self._line.ended(charge.demand)
            if is_over:
                self._charges.pop(charge.id).ended.set()
            else:
                self._line.join(charge.demand, charge.id)
            self._admit({})

    def _is_in_the_way(self, demand: Demand) -> bool:
        return demand in self._line.waiting and demand.pools <= self._staffed()

    def _ended(self, charge: _Charge, checked: DaskCrew | None) -> bool:
        """It starts from what the store holds, so no trial is lost or counted twice."""
        batches = charge.batches = deque()
        options = RunOptions(
            suspected_slow=charge.suspected_slow, show_waiting=partial(_log_waiting, charge.id)
        )
        try:
            with self.database.reading() as connection:
                found = evaluations.newest(connection, 1, id=charge.id, state="running")
            for stored in found:
                plan = Plan.from_text(stored.plan)
                arrivals = partial(self._arrivals, charge, batches, plan.trials)
                with (crew := checked or self.database.crew(plan, patient=True)):
                    crew.is_in_the_way = partial(self._is_in_the_way, charge.demand)
                    finish(
                        self.database, crew, stored, options, None if plan.candidate else arrivals
                    )
        except GaveWay:
            raise
        except Outage as error:
            _log_waiting(charge.id, str(error))
            charge.heard_at = time.monotonic()
            return False
        return True

    def _record(self, charge: _Charge, cause: str, exit_status: int) -> None:
        """In case that `finish` could not."""
        while True:
            with suppress(Outage), self.database.writing() as connection:
                if evaluations.state_of(connection, charge.key) == "running":
                    evaluations.set_state(connection, charge.key, "incomplete", cause, exit_status)
                return
            time.sleep(_RETRY_S)

    def _arrivals(
        self, charge: _Charge, batches: deque[Answers], trial_count: int, first: Sequence[int]
    ) -> Generator[Answers, None, None]:
        with charge.feeding, self.database.reading() as connection:
            answered = trials.answered(connection, charge.key)
        while batches or len(answered) < trial_count:
            batch = batches.popleft() if batches else []
            answered.update(trial for trial, _ in batch)
            if not batch and time.monotonic() - charge.heard_at > _SILENCE_S:
                raise PlatformError("The command that was asking its model has gone.")
            yield batch


def _log_waiting(evaluation_id: str, cause: str) -> None:
    log("evaluation waits", "warning", evaluation=evaluation_id, cause=cause)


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
