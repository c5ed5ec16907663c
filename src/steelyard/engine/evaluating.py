"""An evaluation from start to summary: publish, run the trials, reduce."""

import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace

from steelyard.core.benchmark import Benchmark
from steelyard.core.digests import digest_json
from steelyard.core.errors import IncompleteError, InputError, PlatformError, SteelyardError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import Summary
from steelyard.engine.dispatch import Dispatch
from steelyard.engine.plan import Plan
from steelyard.engine.pool import Pool
from steelyard.engine.provenance import provenance
from steelyard.engine.publish import store_benchmark, store_program
from steelyard.engine.reducing import Reducer, Reduction
from steelyard.engine.reuse import purity_of
from steelyard.engine.trial_run import TrialRun
from steelyard.engine.wire import Job, Kind
from steelyard.store import evaluations, trials, versions
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.locks import locked

_ANSWERS_AT_ONCE = 256


class Recorded(NamedTuple):
    """A candidate whose answers exist already, such as a file of samples."""

    name: str
    digest: str
    repeats: list[int]
    """How many answers each item has."""
    answers: Callable[[], Iterable[Any]]
    """All of them, in the order of the dataset."""


class RunOptions(Struct, frozen=True, kw_only=True):
    workers: int | None = None
    repeats: int = 1
    refresh: bool = False
    settings: Mapping[str, Any] = {}
    provenance: Mapping[str, Any] = {}
    """Facts that only the caller knows, to record with the rest."""
    suspected_slow: Sequence[int] = ()
    """Positions of items to start early while the store has not timed them."""
    show_progress: Callable[[int, int], None] = lambda finished, total: None


class Finished(NamedTuple):
    stored: Stored
    computed: int
    """How many trials were scored in this call, not reused or found finished."""


def evaluate(
    database: Database,
    benchmark: Benchmark,
    candidate: Callable[..., Any] | Recorded,
    options: RunOptions,
) -> Finished:
    """Raises `IncompleteError` if it stops without a summary. Its finished trials are kept."""
    if not isinstance(options.repeats, int) or options.repeats < 1:
        raise InputError(f"The number of repeats is {options.repeats}. Give 1 or more.")
    artifacts = database.home.artifacts
    recorded = candidate if isinstance(candidate, Recorded) else None
    plan = Plan(
        benchmark=store_benchmark(benchmark, artifacts),
        candidate=store_program(candidate, artifacts, whole=True) if callable(candidate) else None,
        repeats=recorded.repeats if recorded else options.repeats,
        settings=options.settings,
        refresh=options.refresh,
    )
    content_key = None
    if recorded and (purity := purity_of(plan)):
        names = (benchmark.name, recorded.name)
        content_key = digest_json(names, plan.benchmark.digest, recorded.digest, purity.scope)
    with _pool(plan, options) as pool:
        if content_key and (finished := _take_up(database, pool, content_key, options)):
            return finished
        evaluation_id = str(uuid.uuid4())
        with locked(database.home.locks / evaluation_id):
            stored = _create(database, evaluation_id, plan, recorded, content_key, options)
            return _finish(database, pool, stored, options)


def _pool(plan: Plan, options: RunOptions) -> Pool:
    programs = filter(None, (plan.candidate, plan.benchmark.evaluator))
    alone = any(program.needs.exclusive for program in programs)
    return Pool(1 if alone else options.workers)


def _take_up(
    database: Database, pool: Pool, content_key: str, options: RunOptions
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
                return _finish(database, pool, stored, options)
    return None


def _create(
    database: Database,
    evaluation_id: str,
    plan: Plan,
    recorded: Recorded | None,
    content_key: str | None,
    options: RunOptions,
) -> Stored:
    benchmark, candidate = plan.benchmark, plan.candidate or recorded
    assert candidate
    entry = plan.candidate and plan.candidate.files.get(plan.candidate.module)
    facts = provenance(os.path.dirname(entry.origin) if entry else ".")
    facts |= {"protocol": benchmark.protocol, "settings": plan.settings, **options.provenance}
    with database.writing() as connection:

        def publish(kind: Any, part: Any, manifest: object) -> Any:
            return versions.publish(connection, kind, part.name, part.digest, to_json(manifest))

        publish("evaluator", benchmark.evaluator, benchmark.evaluator)
        publish("reducer", benchmark.reducer, benchmark.reducer)
        evaluation = Evaluation(
            id=evaluation_id,
            benchmark=publish("benchmark", benchmark, benchmark),
            dataset=publish("dataset", benchmark.dataset, benchmark.dataset),
            candidate=publish("candidate", candidate, plan.candidate),
            state="running",
            trials=plan.trials,
            created=versions.now(),
            provenance=facts,
        )
        stored = evaluations.add(connection, evaluation, plan.to_text(), content_key)
        answers = enumerate(map(Answer, map(to_json, recorded.answers() if recorded else ())))
        while some := list(islice(answers, _ANSWERS_AT_ONCE)):
            trials.add_answers(connection, stored.key, some)
    return stored


def _finish(database: Database, pool: Pool, stored: Stored, options: RunOptions) -> Finished:
    """The caller holds the evaluation's lock."""
    plan = Plan.from_text(stored.plan)
    try:
        run = TrialRun(database, stored.key, plan)
        run.run(pool, options.suspected_slow, options.show_progress)
        summary = _reduce(database, pool, stored.key, plan)
        with database.writing() as connection:
            evaluations.set_state(connection, stored.key, "complete", summary=summary)
    except BaseException as error:
        cause = str(error) if isinstance(error, SteelyardError | OSError) else "It was interrupted."
        with suppress(PlatformError), database.writing() as connection:
            evaluations.set_state(connection, stored.key, "incomplete", error=cause)
        if isinstance(error, PlatformError | OSError):
            raise IncompleteError(cause, stored.evaluation.id) from None
        raise
    evaluation = replace(stored.evaluation, state="complete", summary=summary, error=None)
    return Finished(stored._replace(evaluation=evaluation), run.computed)


class _WholeReduction(NamedTuple):
    content: bytes
    limit_s: float | None

    def encode(self) -> bytes:
        return self.content

    def noted(self, content: bytes) -> None:
        raise AssertionError("a reducer sends no notes")

    def timeout_s(self) -> float | None:
        return self.limit_s


def _reduce(database: Database, pool: Pool, key: int, plan: Plan) -> Summary:
    reducer = plan.benchmark.reducer
    with database.reading() as connection:
        content = msgpack.encode(Reduction(list(trials.all_scores(connection, key))))
    job = Job(f"{Reducer.__module__}:{Reducer.__name__}", plan.to_text().encode())
    dispatch = Dispatch(pool, job, [_WholeReduction(content, reducer.needs.timeout_s)])
    with closing(dispatch.events()) as batches:
        ((_, kind, result),) = (event for events in batches for event in events)
    if kind == Kind.RESULT:
        return Summary(**from_json(result.decode()))
    cause = result.decode() or f"took more than {reducer.needs.timeout_s:g} s"
    raise PlatformError(f"The reducer {reducer.name} {cause}.")
