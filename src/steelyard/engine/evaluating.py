"""An evaluation from start to summary: check, publish, run the trials, reduce."""

import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace
from sqlalchemy import Connection

from steelyard.core.digests import digest_json
from steelyard.core.errors import IncompleteError, InputError, PlatformError, SteelyardError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.versions import Kind, Version
from steelyard.core.wording import counted
from steelyard.engine.annotations import InputCheck, Misfit
from steelyard.engine.dispatch import results_of
from steelyard.engine.items import item_lines
from steelyard.engine.machine_lock import machine_to
from steelyard.engine.numbering import Part, numbered
from steelyard.engine.plan import Plan, StoredBenchmark, StoredProgram
from steelyard.engine.pool import Pool
from steelyard.engine.provenance import provenance
from steelyard.engine.reducing import Reduced, Reducer, Scores
from steelyard.engine.reuse import purity_of
from steelyard.engine.runtime import runtime_of
from steelyard.engine.trial_run import Arriving, Cancelled, TrialRun
from steelyard.engine.wire import IN_WORKER, Job
from steelyard.store import evaluations, trials, versions
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.locks import locked

MAX_TRIALS = 100_000_000

_ANSWERS_AT_ONCE = 256
_ITEMS_CHECKED_AT_ONCE = 1000
_INDEXED_AHEAD = 50_000
"""Trials, from which the viewer's first page would otherwise be kept waiting."""


class Recorded(NamedTuple):
    """A candidate whose answers exist already, as in a file of samples or another evaluation."""

    name: str
    digest: str
    repeats: int | list[int]
    """How many trials every item has, or each."""
    answers: Callable[[], Iterable[tuple[int, Answer]]]
    """With the number of each one's trial."""
    program: StoredProgram | None = None
    """Gives the answers that are missing."""
    origin: Stored | None = None
    """The evaluation that they come from."""
    arriving: Arriving | None = None
    """Gives the answers that are still on their way, as a model's are."""


class RunOptions(Struct, frozen=True, kw_only=True):
    workers: int | None = None
    repeats: int = 1
    version: int | None = None
    named: Version | None = None
    """The published version that the candidate was asked for by."""
    refresh: bool = False
    settings: Mapping[str, Any] = {}
    provenance: Mapping[str, Any] = {}
    """Facts that only the caller knows, to record with the rest."""
    suspected_slow: Sequence[int] = ()
    """Positions of items to start early while the store has not timed them."""
    announce: Callable[[Evaluation], None] = lambda evaluation: None
    """Called before its trials start."""
    show_progress: Callable[[int, int], None] = lambda finished, total: None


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
    plan = _plan(benchmark, candidate, options)
    content_key = plan.scope and digest_json(
        benchmark.name, benchmark.digest, candidate.name, candidate.digest, plan.scope
    )
    arriving = candidate.arriving if isinstance(candidate, Recorded) else None
    with _pool(plan, options) as pool:
        if content_key and (finished := _take_up(database, pool, content_key, options, arriving)):
            return finished
        if plan.candidate:
            _check_inputs(database, pool, plan)
        evaluation_id = str(uuid.uuid4())
        with locked(database.home.locks / evaluation_id):
            facts = _provenance(plan, options)
            with database.writing() as connection:
                evaluation = _published(connection, plan, candidate, options)
                evaluation = replace(evaluation, id=evaluation_id, provenance=facts)
                stored = evaluations.add(connection, evaluation, plan.to_text(), content_key)
                if isinstance(candidate, Recorded):
                    _add_answers(connection, stored.key, candidate)
            return _finish(database, pool, stored, options, arriving)


def resume(database: Database, reference: str, options: RunOptions) -> Stored:
    """Finish an evaluation, with the programs as they were when it began."""
    with database.reading() as connection:
        stored = evaluations.find(connection, reference)
    plan, evaluation = Plan.from_text(stored.plan), stored.evaluation
    if evaluation.state == "complete":
        return stored
    require_answers(database, stored)
    if (purity := purity_of(plan)) and purity.scope != plan.scope:
        raise InputError(
            f"Evaluation {evaluation.id} began with another Steelyard, Python or set of packages. "
            "Run its command again."
        )
    with (
        _pool(plan, options) as pool,
        locked(database.home.locks / evaluation.id, wait=False) as free,
    ):
        if not free:
            raise InputError(f"Evaluation {evaluation.id} is running. Wait for it, or cancel it.")
        return _finish(database, pool, stored, options).stored


def require_answers(database: Database, stored: Stored) -> None:
    """Only the command that was asking a model can fetch the rest of its answers."""
    with database.reading() as connection:
        missing = stored.evaluation.trials - trials.count_answered(connection, stored.key)
    if missing and Plan.from_text(stored.plan).candidate is None:
        raise InputError(
            f"Evaluation {stored.evaluation.id} still lacks {counted(missing, 'answer')} from its "
            "model. Run the command that began it again, which asks for those alone."
        )


def _plan(
    benchmark: StoredBenchmark, candidate: StoredProgram | Recorded, options: RunOptions
) -> Plan:
    if os.environ.get(IN_WORKER) == str(os.getpid()):
        raise InputError(
            "A worker imported a file that starts an evaluation. "
            'Put that call under `if __name__ == "__main__":`.'
        )
    most = MAX_TRIALS // benchmark.dataset.size
    if not isinstance(options.repeats, int) or not 1 <= options.repeats <= most:
        raise InputError(f"The number of repeats is {options.repeats}. Give 1 to {most:,}.")
    plan = Plan(
        benchmark=benchmark,
        candidate=candidate.program if isinstance(candidate, Recorded) else candidate,
        repeats=candidate.repeats if isinstance(candidate, Recorded) else options.repeats,
        settings=options.settings,
        refresh=options.refresh,
        folder=os.getcwd(),
    )
    purity = purity_of(plan)
    return replace(plan, scope=purity.scope) if purity else plan


def _pool(plan: Plan, options: RunOptions) -> Pool:
    return Pool(1 if plan.exclusive else options.workers)


def _take_up(
    database: Database, pool: Pool, content_key: str, options: RunOptions, arriving: Arriving | None
) -> Finished | None:
    """The last evaluation of the same content, if it is complete or can be completed."""
    with database.reading() as connection:
        same = evaluations.newest(connection, 1, content_key=content_key)
    for stored in same:
        if stored.evaluation.state == "complete":
            return None if options.refresh else Finished(stored, 0)
        if options.refresh and not Plan.from_text(stored.plan).refresh:
            return None
        with locked(database.home.locks / stored.evaluation.id, wait=False) as abandoned:
            if abandoned:
                return _finish(database, pool, stored, options, arriving)
    return None


def _check_inputs(database: Database, pool: Pool, plan: Plan) -> None:
    assert plan.candidate
    dataset, title = plan.benchmark.dataset, f"The candidate {plan.candidate.name}"
    lines = item_lines(dataset, database.home.artifacts)
    starts = range(0, len(lines), _ITEMS_CHECKED_AT_ONCE)
    chunks = (b"\n".join(lines[start : start + _ITEMS_CHECKED_AT_ONCE]) for start in starts)
    results = results_of(pool, Job.of(InputCheck, plan.to_text().encode()), chunks, title)
    misfits = [each for result in results for each in msgpack.decode(result, type=list[Misfit])]
    if misfits:
        raise InputError(
            f"{title} cannot take {counted(len(misfits), 'item')} of {dataset.name}. The first is "
            f"{misfits[0].item_id} ({misfits[0].problem}). Fix the items, or its input type."
        )


def _provenance(plan: Plan, options: RunOptions) -> dict[str, Any]:
    entry = plan.candidate and plan.candidate.files.get(plan.candidate.module)
    return {
        **provenance(os.path.dirname(entry.origin) if entry else "."),
        "protocol": plan.benchmark.protocol,
        "settings": plan.settings,
        "limits": plan.candidate and plan.candidate.needs,
        **options.provenance,
    }


def _published(
    connection: Connection, plan: Plan, candidate: StoredProgram | Recorded, options: RunOptions
) -> Evaluation:
    benchmark, version = plan.benchmark, options.named
    parts: dict[Kind, Part] = {"dataset": benchmark.dataset, "benchmark": benchmark}
    if isinstance(candidate, Recorded):
        version = (
            candidate.origin.evaluation.candidate
            if candidate.origin
            else versions.publish(connection, "candidate", candidate.name, candidate.digest, "null")
        )
    elif version is None:
        parts["candidate"] = candidate
    numbered(connection, {"evaluator": benchmark.evaluator, "reducer": benchmark.reducer})
    found = numbered(connection, parts, options.version)
    return Evaluation(
        id="",
        dataset=found["dataset"],
        benchmark=found["benchmark"],
        candidate=version or found["candidate"],
        state="running",
        trials=plan.trials,
        created=versions.now(),
    )


def _add_answers(connection: Connection, key: int, recorded: Recorded) -> None:
    answers = iter(recorded.answers())
    while some := list(islice(answers, _ANSWERS_AT_ONCE)):
        trials.add_answers(connection, key, some)
    if recorded.origin:  # or its throughput would be that of the evaluator alone
        evaluations.add_elapsed(connection, key, recorded.origin.elapsed_s)


def _finish(
    database: Database,
    pool: Pool,
    stored: Stored,
    options: RunOptions,
    arriving: Arriving | None = None,
) -> Finished:
    """The caller holds the evaluation's lock."""
    plan, key = Plan.from_text(stored.plan), stored.key
    try:
        with database.writing() as connection:
            evaluations.set_state(connection, key, "running")
        options.announce(stored.evaluation)
        run = TrialRun(database, key, plan, arriving)
        with machine_to(database.home, itself=plan.exclusive):
            run.run(pool, options.suspected_slow, options.show_progress)
        computed = run.computed
        del run
        stored = _reduce(database, pool, key, plan)
        if plan.trials >= _INDEXED_AHEAD:
            from steelyard.engine.index import index_of

            index_of(database, stored, plan)
        return Finished(stored, computed)
    except BaseException as error:
        cause = str(error) if isinstance(error, SteelyardError | OSError) else "It was interrupted."
        state: Any = "cancelled" if isinstance(error, Cancelled) else "incomplete"
        with suppress(PlatformError), database.writing() as connection:
            evaluations.set_state(connection, key, state, cause)
        if isinstance(error, PlatformError | OSError):
            raise IncompleteError(cause, stored.evaluation.id) from None
        raise


def _reduce(database: Database, pool: Pool, key: int, plan: Plan) -> Stored:
    reducer = plan.benchmark.reducer
    with database.reading() as connection:
        scores = msgpack.encode(Scores.of(plan.counts, trials.all_scores(connection, key)))
    job = Job.of(Reducer, plan.to_text().encode())

    def stop_if_cancelled() -> None:
        with database.reading() as connection:
            if evaluations.state_of(connection, key) == "cancelled":
                raise Cancelled

    title = f"The reducer {reducer.name}"
    (result,) = results_of(pool, job, [scores], title, reducer.needs, stop_if_cancelled)
    reduced = msgpack.decode(result, type=Reduced)
    with database.reading() as connection:
        (stored,) = evaluations.newest(connection, 1, key=key)
        runtime = runtime_of(connection, key, plan.trials / stored.elapsed_s)
    with database.writing() as connection:
        evaluations.complete(connection, key, reduced.summary, runtime, reduced.item_table)
        return evaluations.newest(connection, 1, key=key)[0]
