"""Takes a stored evaluation's unfinished trials to their scores, committing as they arrive."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import islice

from msgspec import msgpack
from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.errors import PlatformError, ProgramError
from steelyard.core.evaluation import Answer, Score, State
from steelyard.core.program import Needs
from steelyard.core.stages import FailureKind
from steelyard.engine.answering import failed
from steelyard.engine.dispatch import Unit
from steelyard.engine.items import item_from, item_lines, without_reference
from steelyard.engine.order import slow_before, trial_order
from steelyard.engine.plan import Plan
from steelyard.engine.reuse import Reuse
from steelyard.engine.scoring import Answerer, FirstAnswerer, Scorer, Trials
from steelyard.engine.wire import Job, Kind
from steelyard.engine.workers import Workers
from steelyard.store import evaluations, trials
from steelyard.store.database import Database

_COMMIT_INTERVAL_S = 0.05
_IDLE_INTERVAL_S = 0.5
_FAILURES: dict[int, FailureKind] = {Kind.LATE: "timeout", Kind.BLOATED: "memory"}
_FIRST_CHUNK, _LARGEST_CHUNK = 8, 256

Arriving = Callable[[Sequence[int]], Generator[Sequence[tuple[int, Answer]], None, None]]
"""Gives every trial's answer as it comes, and an empty batch, at once, while none is there.

It is told the positions of the items that are best answered first.
"""

_encode = msgpack.Encoder().encode
_decode_answer = msgpack.Decoder(Answer).decode
_decode_scores = msgpack.Decoder(list[Score]).decode


class Cancelled(PlatformError):
    def __init__(self) -> None:
        super().__init__("It was cancelled.")


class _Unit(Unit):
    __slots__ = ("answers", "killed", "run", "trials")

    def __init__(self, run: "TrialRun", numbers: range, answers: list[Answer | None]) -> None:
        self.run, self.trials, self.answers = run, numbers, answers
        self.killed = False

    def encode(self) -> bytes:
        plan = self.run.plan
        position = plan.position_of(self.trials[0])
        repeat = self.trials[0] - plan.trials_of(position)[0]
        line = self.run.items[position]
        if self.run.is_split and None in self.answers:
            line = without_reference(line)
        return _encode(Trials(line, repeat, self.answers))

    def noted(self, content: bytes) -> None:
        self.answer(_decode_answer(content))

    def answer(self, answer: Answer) -> None:
        number = self.answers.index(None)
        self.answers[number] = answer
        self.run.unsaved_answers.append((self.trials[number], answer))

    def limits(self) -> list[Needs]:
        plan = self.run.plan
        answering = [plan.candidate.needs] * self.answers.count(None) if plan.candidate else []
        return [*answering, plan.benchmark.evaluator.needs]

    def job(self, usual: Job, *, apart: bool = False) -> Job:
        if not (apart or self.run.is_split):
            return usual
        if None not in self.answers:
            return self.run.scoring
        return self.run.answering_once if apart else self.run.answering


class TrialRun:
    def __init__(
        self, database: Database, key: int, plan: Plan, workers: Workers, arriving: Arriving | None
    ) -> None:
        self.plan, self._workers, self._arriving = plan, workers, arriving
        scored = plan.benchmark.evaluator.needs
        answered = plan.candidate.needs if plan.candidate else scored
        self.is_split = workers.has_pools and answered.pool != scored.pool
        self.answering = Job.of(Answerer, plan.to_text().encode(), answered)
        self.answering_once = Job.of(FirstAnswerer, self.answering.settings, answered)
        self.scoring = Job.of(Scorer, replace(plan, candidate=None).to_text().encode(), scored)
        self.items = item_lines(plan.benchmark.dataset, database.home.artifacts)
        self.unsaved_answers: list[tuple[int, Answer]] = []
        self.computed = 0
        """How many trials the evaluator has scored in this run."""
        self._database, self._key = database, key
        self._unsaved_scores: list[tuple[int, Score]] = []
        self._saved_at = time.monotonic()
        with database.reading() as connection:
            self._answered = trials.answered(connection, key)
            self._scored = trials.scored(connection, key)
            self._slow = slow_before(connection, plan)
        self._finished = len(self._scored)
        purity, scope = workers.purity, workers.scope()
        self._reuse = (
            Reuse(purity, scope, plan.refresh, self._deliver) if purity and scope else None
        )

    def run(self, suspected: Sequence[int], show: Callable[[int, int], None]) -> None:
        both = Job(
            self.scoring.handler, self.answering.settings, self.scoring.pool, self.plan.exclusive
        )
        units = self._units(suspected, show)
        dispatch = self._workers.dispatch(both, units)
        try:
            with closing(units), closing(dispatch.events()) as batches:
                for events in batches:
                    # Results first: a lost evaluator must not take them with it.
                    for unit, kind, content in events:
                        if kind == Kind.RESULT and content:
                            self._take(unit, content)
                        elif kind == Kind.RESULT:  # answered in one pool, to be scored in another
                            dispatch.retry(unit)
                    for unit, kind, content in events:
                        if kind != Kind.RESULT:
                            self._blame(unit, kind, content.decode())
                            dispatch.retry(unit)
                    self._save_if_due(show)
        finally:
            self._save()
        show(self._finished, self.plan.trials)

    def _units(
        self, suspected: Sequence[int], show: Callable[[int, int], None]
    ) -> Generator[_Unit | None, None, None]:
        ordered = trial_order(self.plan, self._slow, suspected)
        if self._arriving:
            ordered = filter(self._answered.issuperset, ordered)
        unfinished = (numbers for numbers in ordered if numbers[0] not in self._scored)
        size = _FIRST_CHUNK
        while chunk := list(islice(unfinished, size)):
            yield from self._units_of(chunk, {}, show)
            size = min(2 * size, _LARGEST_CHUNK)
        if self._arriving:
            with closing(self._arriving([*self._slow, *suspected])) as batches:
                for batch in batches:
                    yield from self._arrived(batch, show) if batch else [None]

    def _arrived(
        self, batch: Sequence[tuple[int, Answer]], show: Callable[[int, int], None]
    ) -> list[_Unit]:
        new = {trial: answer for trial, answer in batch if trial not in self._answered}
        self._answered.update(new)
        self.unsaved_answers += new.items()
        if not self.plan.benchmark.evaluator.needs.together:
            return self._units_of([range(trial, trial + 1) for trial in new], new, show)
        self._save()
        items = map(self.plan.trials_of, dict.fromkeys(map(self.plan.position_of, new)))
        return self._units_of(list(filter(self._answered.issuperset, items)), {}, show)

    def _units_of(
        self, chunk: list[range], answers: dict[int, Answer], show: Callable[[int, int], None]
    ) -> list[_Unit]:
        """Without `answers`, those that the store has are read."""
        if known := [t for numbers in chunk for t in numbers if t in self._answered]:
            with self._database.reading() as connection:
                answers = answers or trials.answers_of(connection, self._key, known)
                if self._reuse:
                    pending = [(t, self._item(t), answers[t]) for t in known]
                    leaders = self._reuse.leaders(connection, pending)
                    chunk = [range(trial, trial + 1) for trial in leaders]
            self._save_if_due(show)
        return [_Unit(self, numbers, list(map(answers.get, numbers))) for numbers in chunk]

    def _item(self, trial: int) -> Item:
        return item_from(self.items[self.plan.position_of(trial)])

    def _take(self, unit: _Unit, content: bytes) -> None:
        for trial, score in zip(unit.trials, _decode_scores(content), strict=True):
            self.computed += 1
            self._deliver(trial, score)
            if self._reuse:
                self._reuse.scored(trial, score)

    def _deliver(self, trial: int, score: Score) -> None:
        self._unsaved_scores.append((trial, score))

    def _blame(self, unit: _Unit, kind: int, cause: str) -> None:
        """A worker ended in mid-unit. That is a score only if the candidate was running."""
        if None not in unit.answers:
            evaluator, item = self.plan.benchmark.evaluator.name, self._item(unit.trials[0]).id
            raise ProgramError(f"The evaluator {evaluator} {cause} on the item {item}.")
        if kind == Kind.KILLED and not unit.killed:
            unit.killed = True  # once may be someone else's doing
            return
        if kind == Kind.KILLED:
            cause += " twice, perhaps for lack of memory"
        wall_s = unit.limits()[0].timeout_s if kind == Kind.LATE else None
        unit.answer(Answer(None, failed(_FAILURES.get(kind, "crash"), cause), wall_s=wall_s))

    def _save_if_due(self, show: Callable[[int, int], None]) -> None:
        waiting = self.unsaved_answers or self._unsaved_scores
        if time.monotonic() - self._saved_at >= (
            _COMMIT_INTERVAL_S if waiting else _IDLE_INTERVAL_S
        ):
            if self._save() == "cancelled":
                raise Cancelled
            show(self._finished, self.plan.trials)

    def _save(self) -> State:
        # Taken first: after an interruption, saving them twice would be an error.
        answers, self.unsaved_answers = self.unsaved_answers, []
        scores, self._unsaved_scores = self._unsaved_scores, []
        before, self._saved_at = self._saved_at, time.monotonic()
        with self._database.writing() as connection:
            trials.add_answers(connection, self._key, answers)
            trials.add_scores(connection, self._key, scores)
            if self._reuse and self._workers.scope() == self._reuse.scope:
                self._reuse.save(connection)
            state = evaluations.add_elapsed(connection, self._key, self._saved_at - before)
        self._finished += len(scores)
        return state
