"""An evaluation from start to summary: check, publish, run the trials, reduce."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import (
    IncompleteError,
    InputError,
    Outage,
    PlatformError,
    ProgramError,
    SteelyardError,
)
from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import counted
from steelyard.engine.annotations import InputCheck, Misfit
from steelyard.engine.beginning import (
    Opening,
    Recorded,
    RunOptions,
    new_id,
    plan_for,
    provenance_for,
    publish,
)
from steelyard.engine.dispatch import results_of
from steelyard.engine.items import item_lines
from steelyard.engine.plan import Plan, StoredBenchmark, StoredProgram
from steelyard.engine.reducing import Reduced, Reducer, Scores
from steelyard.engine.reuse import is_pure
from steelyard.engine.runtime import runtime_of
from steelyard.engine.trial_run import Arriving, Cancelled, TrialRun
from steelyard.engine.wire import Job
from steelyard.engine.workers import Workers, workers_for
from steelyard.store import evaluations, trials
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.locks import locked

_ITEMS_CHECKED_AT_ONCE = 1000
_WATCH_INTERVAL_S = 0.2
_INDEXED_AHEAD = 50_000
"""Trials, from which the viewer's first page would otherwise be kept waiting."""


class Finished(NamedTuple):
    stored: Stored
    computed: int
    """How many trials were scored in this call, not reused or found finished."""


def evaluate(
    database: Database,
    benchmark: StoredBenchmark,
    candidate: StoredProgram | Recorded,
    options: RunOptions,
) -> Finished:
    """Raises `IncompleteError` if it stops without a summary. Its finished trials are kept."""
    plan = plan_for(benchmark, candidate, options)
    arriving = candidate.arriving if isinstance(candidate, Recorded) else None
    with workers_for(database, plan, options.workers) as workers:
        plan = workers.marked(plan)
        key = content_key(plan, candidate)
        if same := to_take_up(database, key, plan):
            if same.evaluation.state == "complete":
                return Finished(same, 0)
            with locked(database.home.locks / same.evaluation.id, wait=False) as abandoned:
                if abandoned:
                    return finish(database, workers, same, options, arriving)
        workers.check(lambda: _check_inputs(database, workers, plan))
        opening = Opening(new_id(), provenance_for(plan, options), key)
        with locked(database.home.locks / opening.id):
            stored = publish(database, plan, candidate, options, opening)
            return finish(database, workers, stored, options, arriving)


def content_key(plan: Plan, candidate: StoredProgram | Recorded) -> str | None:
    """The same for evaluations that must come to the same results, on the same workers."""
    if not is_pure(plan):
        return None
    benchmark, scope = plan.benchmark, plan.scope or to_json({**plan.settings, "hidden": None})
    return digest_json(benchmark.name, benchmark.digest, candidate.name, candidate.digest, scope)


def to_take_up(database: Database, key: str | None, plan: Plan) -> Stored | None:
    """The last evaluation of the same content, if it serves as it is or can be completed."""
    if key is None:
        return None
    with database.reading() as connection:
        same = evaluations.newest(connection, 1, content_key=key)
    for stored in same:
        # Without a scope it ran on a cluster, whose workers may have changed since. A new one
        # reuses the verdicts that still hold.
        if not (plan.scope or (stored.submitter and stored.evaluation.state == "running")):
            return None
        if stored.evaluation.state == "complete":
            return None if plan.refresh else stored
        return None if plan.refresh and not Plan.from_text(stored.plan).refresh else stored
    return None


def resume(database: Database, reference: str, options: RunOptions) -> Stored:
    """Finish an evaluation, with the programs as they were when it began."""
    with database.reading() as connection:
        stored = evaluations.find(connection, reference)
    plan, evaluation = Plan.from_text(stored.plan), stored.evaluation
    if evaluation.state == "complete":
        return stored
    with (
        workers_for(database, plan, options.workers) as workers,
        locked(database.home.locks / evaluation.id, wait=False) as free,
    ):
        require_resumable(database, workers, stored)
        if not free:
            raise InputError(f"Evaluation {evaluation.id} is running. Wait for it, or cancel it.")
        return finish(database, workers, stored, options).stored


def require_resumable(database: Database, workers: Workers, stored: Stored) -> None:
    require_answers(database, stored)
    plan = Plan.from_text(stored.plan)
    now = workers.marked(plan)
    # A suite's settings and answers name folders and builds, which only those machines have.
    if plan.benchmark.evaluator.is_built_in and plan.on_cluster != now.on_cluster:
        where = "a cluster" if plan.on_cluster else "one machine"
        flag = "its --scheduler or --config" if plan.on_cluster else "--local"
        raise InputError(
            f"Evaluation {stored.evaluation.id} began on {where}. Resume it there, with {flag}."
        )
    if now.scope != plan.scope:
        raise InputError(
            f"Evaluation {stored.evaluation.id} began with other workers, or another Steelyard, "
            "Python or set of packages. Run its command again."
        )


def require_answers(database: Database, stored: Stored) -> None:
    """Only the command that was asking a model can fetch the rest of its answers."""
    with database.reading() as connection:
        missing = stored.evaluation.trials - trials.count_answered(connection, stored.key)
    if missing and Plan.from_text(stored.plan).candidate is None:
        raise InputError(
            f"Evaluation {stored.evaluation.id} still lacks {counted(missing, 'answer')} from its "
            "model. Run the command that began it again, which asks for those alone."
        )


def finish(
    database: Database,
    workers: Workers,
    stored: Stored,
    options: RunOptions,
    arriving: Arriving | None = None,
) -> Finished:
    """The caller holds the evaluation's lock. After an `Outage` it is left as running."""
    plan, key = Plan.from_text(stored.plan), stored.key
    watch = _Watch(database, stored, workers, options)
    try:
        if stored.evaluation.state != "running":
            with database.writing() as connection:
                evaluations.set_state(connection, key, "running")
        options.announce(stored.evaluation)
        workers.assemble(lambda: _check_inputs(database, workers, plan, watch), watch)
        run = TrialRun(database, key, plan, workers, arriving)
        with workers.turn():
            run.run(options.suspected_slow, watch.progress)
        computed = run.computed
        del run
        return Finished(_reduce(database, workers, key, plan, watch), computed)
    except Outage:
        raise
    except BaseException as error:
        cause = _cause_of(error)
        if isinstance(error, ProgramError) and not plan.benchmark.evaluator.is_built_in:
            cause += "\nResuming runs it unchanged. After a fix, use `run` or `benchmark rescore`."
        state: Any = "cancelled" if isinstance(error, Cancelled) else "incomplete"
        with suppress(PlatformError), database.writing() as connection:
            evaluations.set_state(connection, key, state, cause, getattr(error, "exit_status", 3))
        if isinstance(error, PlatformError | OSError):
            raise IncompleteError(cause, stored.evaluation.id) from None
        raise


def _cause_of(error: BaseException) -> str:
    if isinstance(error, SteelyardError | OSError):
        return str(error)
    if isinstance(error, Exception):
        return f"It met a fault in Steelyard ({type(error).__name__})."
    return "It was interrupted."


class _Watch:
    """Called while an evaluation waits. It records what for, and stops if that is cancelled."""

    def __init__(
        self, database: Database, stored: Stored, workers: Workers, options: RunOptions
    ) -> None:
        self._database, self._key, self._options = database, stored.key, options
        self._workers = workers
        self._provenance, self._waiting = (
            dict(stored.evaluation.provenance),
            stored.evaluation.waiting,
        )
        self._due = 0.0

    def __call__(self) -> None:
        self.record()
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _WATCH_INTERVAL_S
            with self._database.reading() as connection:
                if evaluations.state_of(connection, self._key) == "cancelled":
                    raise Cancelled

    def progress(self, finished: int, total: int) -> None:
        self.record()
        self._options.show_progress(finished, total)

    def record(self) -> None:
        facts, changed = self._workers.provenance(), {}
        known = self._provenance.get("workers", {})
        if facts and not facts["workers"].keys() <= known.keys():
            self._provenance |= ({} if known else facts) | {"workers": known | facts["workers"]}
            changed["provenance"] = to_json(self._provenance)
        if self._workers.waiting != self._waiting:
            changed["waiting"] = self._waiting = self._workers.waiting  # type: ignore[assignment]
            if self._waiting:
                self._options.show_waiting(self._waiting)
        if changed:
            with self._database.writing() as connection:
                evaluations.set_columns(connection, self._key, **changed)


def _check_inputs(
    database: Database, workers: Workers, plan: Plan, meanwhile: Callable[[], None] = lambda: None
) -> None:
    if plan.candidate is None:
        return
    dataset, title = plan.benchmark.dataset, f"The candidate {plan.candidate.name}"
    lines = item_lines(dataset, database.home.artifacts)
    starts = range(0, len(lines), _ITEMS_CHECKED_AT_ONCE)
    chunks = (b"\n".join(lines[start : start + _ITEMS_CHECKED_AT_ONCE]) for start in starts)
    job = Job.of(
        InputCheck, plan.to_text().encode(), replace(plan.candidate.needs, exclusive=False)
    )
    results = results_of(workers, job, chunks, title, None, meanwhile)
    misfits = [each for result in results for each in msgpack.decode(result, type=list[Misfit])]
    if misfits:
        raise InputError(
            f"{title} cannot take {counted(len(misfits), 'item')} of {dataset.name}. The first is "
            f"{misfits[0].item_id} ({misfits[0].problem}). Fix the items, or its input type."
        )


def _reduce(database: Database, workers: Workers, key: int, plan: Plan, watch: _Watch) -> Stored:
    reducer = plan.benchmark.reducer
    with database.reading() as connection:
        if missing := plan.trials - trials.count_scored(connection, key):
            raise PlatformError(f"There is no score for {counted(missing, 'trial')}.")
        scores = msgpack.encode(Scores.of(plan.counts, trials.all_scores(connection, key)))
    job = Job.of(Reducer, plan.to_text().encode(), reducer.needs)
    (result,) = results_of(
        workers, job, [scores], f"The reducer {reducer.name}", reducer.needs, watch
    )
    reduced = msgpack.decode(result, type=Reduced)
    with database.reading() as connection:
        (stored,) = evaluations.newest(connection, 1, key=key)
        runtime = runtime_of(connection, key, plan.trials / stored.elapsed_s)
    with database.writing() as connection:
        evaluations.complete(connection, key, reduced.summary, runtime, reduced.item_table)
        (stored,) = evaluations.newest(connection, 1, key=key)
    if plan.trials >= _INDEXED_AHEAD:
        from steelyard.engine.index import index_of

        index_of(database, stored, plan)
    return stored
