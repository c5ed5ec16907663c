"""What an evaluation starts from, and how it is planned and published."""

import os
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.versions import Kind, Version
from steelyard.core.wording import printable
from steelyard.engine.numbering import Part, numbered
from steelyard.engine.plan import Plan, StoredBenchmark, StoredProgram
from steelyard.engine.provenance import commit_of, provenance
from steelyard.engine.trial_run import Arriving
from steelyard.engine.wire import IN_WORKER
from steelyard.store import evaluations, trials, versions
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.trees import Folders

MAX_TRIALS = 100_000_000

_ANSWERS_AT_ONCE = 256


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
    folders: Folders = {}
    """Those that the settings name, and that a cluster's workers need."""
    worker: str | None = None
    provenance: Mapping[str, Any] = {}
    """Facts that only the caller knows, to record with the rest."""
    suspected_slow: Sequence[int] = ()
    """Positions of items to start early while the store has not timed them."""
    announce: Callable[[Evaluation], None] = lambda evaluation: None
    """Called before its trials start."""
    show_progress: Callable[[int, int], None] = lambda finished, total: None
    detach: bool = False
    """On a server: return once it has been submitted."""
    show_waiting: Callable[[str], None] = lambda cause: print(printable(cause), file=sys.stderr)


def plan_for(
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
    return Plan(
        benchmark=benchmark,
        candidate=candidate.program if isinstance(candidate, Recorded) else candidate,
        repeats=candidate.repeats if isinstance(candidate, Recorded) else options.repeats,
        settings=options.settings,
        refresh=options.refresh,
        folder=os.getcwd(),
        worker=options.worker,
    )


def provenance_for(plan: Plan, options: RunOptions) -> dict[str, Any]:
    """On a cluster, its workers' machines then take the place of this one."""
    entry = plan.candidate and plan.candidate.files.get(plan.candidate.module)
    return {
        **provenance(),
        "source": commit_of(os.path.dirname(entry.origin) if entry else "."),
        "protocol": plan.benchmark.protocol,
        "settings": plan.settings,
        "limits": plan.candidate and plan.candidate.needs,
        **options.provenance,
    }


class Opening(NamedTuple):
    """What is recorded with a new evaluation, beside its plan."""

    id: str
    provenance: Mapping[str, Any]
    content_key: str | None = None
    submitter: str | None = None


def new_id() -> str:
    return str(uuid.uuid4())


def publish(
    database: Database,
    plan: Plan,
    candidate: StoredProgram | Recorded,
    options: RunOptions,
    opening: Opening,
) -> Stored:
    """The caller holds the lock of the evaluation's id."""
    with database.writing() as connection:
        evaluation = _numbered(connection, plan, candidate, options)
        evaluation = replace(evaluation, id=opening.id, provenance=opening.provenance)
        stored = evaluations.add(
            connection, evaluation, plan.to_text(), opening.content_key, opening.submitter
        )
        if isinstance(candidate, Recorded):
            _add_answers(connection, stored.key, candidate)
    return stored


def _numbered(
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
