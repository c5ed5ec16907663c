"""Looking at what the store holds: datasets, benchmarks, evaluations and their trials."""

import shutil
from collections import Counter
from collections.abc import Generator
from itertools import islice
from math import fsum
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.evaluation import COSTS, Answer, Evaluation, Score
from steelyard.core.jsonvalues import from_json
from steelyard.core.results import ItemTable
from steelyard.core.stages import CandidateError
from steelyard.core.wording import listed
from steelyard.engine.items import item_from, item_lines
from steelyard.engine.plan import Plan
from steelyard.store import catalogue, evaluations, trials
from steelyard.store.artifacts import Artifacts
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.files import replacing, stays_inside
from steelyard.store.home import Home
from steelyard.store.locks import locked


class Failures(Struct, frozen=True):
    """The candidate's."""

    by_kind: dict[str, int]
    first_item: str
    first: CandidateError


class Status(Struct, frozen=True):
    evaluation: Evaluation
    outcomes: dict[str, int]
    """How many trials have finished with each."""
    failures: Failures | None
    by_tag: dict[str, dict[str, int | float]]
    """For each tag, the number of its `items` and the mean of each of their figures."""


def as_it_stands(database: Database, evaluation: Evaluation) -> Evaluation:
    """One that was killed could not record that it is no longer running."""
    if evaluation.state == "running" and is_abandoned(database, evaluation.id):
        return replace(evaluation, state="incomplete", error="It was killed.", waiting=None)
    return evaluation


def is_abandoned(database: Database, evaluation_id: str) -> bool:
    with locked(database.home.locks / evaluation_id, wait=False) as free:
        if not free:
            return False
        with database.reading() as connection:  # it may have ended well, a moment ago
            return bool(
                catalogue.count(connection, id=evaluation_id, state="running", submitter=None)
            )


def item_table(home: Home, stored: Stored) -> ItemTable:
    assert stored.item_table
    return ItemTable(**from_json(home.outputs.get(stored.item_table).decode()))


def status_of(database: Database, reference: str) -> Status:
    with database.reading() as connection:
        stored = evaluations.find(connection, reference)
        outcomes = trials.progress(connection, stored.key)
        errors = list(trials.candidate_errors(connection, stored.key))
    home, plan = database.home, Plan.from_text(stored.plan)
    failures = None
    if errors:
        line = item_lines(plan.benchmark.dataset, home.artifacts)[plan.position_of(errors[0][0])]
        kinds = Counter(from_json(error)["kind"] for _, error in errors)
        first = CandidateError(**from_json(errors[0][1]))
        failures = Failures(dict(kinds.most_common()), item_from(line).id, first)
    by_tag = _by_tag(item_table(home, stored)) if stored.item_table else {}
    return Status(as_it_stands(database, stored.evaluation), outcomes, failures, by_tag)


def _by_tag(table: ItemTable) -> dict[str, dict[str, float]]:
    return {
        tag: {"items": len(positions)}
        | {name: mean_at(column, positions) for name, column in table.figures.items()}
        for tag, positions in sorted(table.tags.items())
    }


def mean_at(column: list[float], positions: list[int]) -> float:
    return fsum(map(column.__getitem__, positions)) / len(positions)


class TrialFilter(NamedTuple):
    """An empty part lets everything through."""

    items: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


def evidence_of(
    database: Database, reference: str, wanted: TrialFilter, start: int = 0
) -> Generator[tuple[int, dict[str, Any]], None, None]:
    """Each chosen trial's number, and all that is known of it. It may await its score."""
    items, tags = set(wanted.items), set(wanted.tags)
    with database.reading() as connection:
        stored = evaluations.find(connection, reference)
        plan = Plan.from_text(stored.plan)
        with database.home.artifacts.open(plan.benchmark.dataset.digest) as lines:
            if items and not start:
                if unknown := items.difference(item_from(line).id for line in lines):
                    dataset = stored.evaluation.dataset
                    raise InputError(f"{dataset} has no item {listed(sorted(unknown))}.")
                lines.seek(0)
            lines_read, item = 0, None
            for trial, answer, score in trials.all_trials(
                connection, stored.key, range(start, plan.trials)
            ):
                if wanted.outcomes and not (score and score.outcome in wanted.outcomes):
                    continue
                position = plan.position_of(trial)
                if item is None or position >= lines_read:
                    item = item_from(next(islice(lines, position - lines_read, None)))
                    lines_read = position + 1
                if (not items or item.id in items) and not (tags and tags.isdisjoint(item.tags)):
                    place = {"repeat": trial - plan.trials_of(position)[0]}
                    yield trial, msgspec.structs.asdict(item) | place | trial_fields(answer, score)


def trial_fields(answer: Answer, score: Score | None) -> dict[str, Any]:
    """Artifacts are given by their digests."""
    return {
        "candidate": {
            "state": "failed" if answer.error else "succeeded",
            "value": answer.value and from_json(answer.value),
            "error": answer.error and from_json(answer.error),
            "artifacts": from_json(answer.artifacts or "{}"),
            "worker": answer.worker,
            **{name: getattr(answer, name) for name in COSTS},
        },
        "outcome": score and score.outcome,
        "metrics": from_json(score.metrics) if score else {},
        "evidence": score and from_json(score.evidence),
        "artifacts": from_json((score and score.artifacts) or "{}"),
        "worker": score and score.worker,
    }


def artifacts_of(trial: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {"candidate": trial["candidate"]["artifacts"], "evaluator": trial["artifacts"]}


def export_artifacts(trial: dict[str, Any], outputs: Artifacts, folder: Path) -> int:
    """Copy a trial's to `ITEM/REPEAT/STAGE/NAME`, and point it at the copies. Says how many."""
    # An id is any text, so it is escaped: "../x" must stay inside the folder.
    name = quote(trial["id"], safe="")
    name = name.replace(".", "%2E") if not name.strip(".") else name
    stages = artifacts_of(trial)
    for stage, artifacts in stages.items():
        for relative, digest in artifacts.items():
            if not stays_inside(relative):
                raise InputError(
                    f"The artifact {relative!r} would leave {folder}, so it is refused."
                )
            artifacts[relative] = copy = (
                folder / name / str(int(trial["repeat"])) / stage / relative
            )
            with outputs.open(digest) as source, replacing(copy) as file:
                shutil.copyfileobj(source, file)
    return sum(map(len, stages.values()))
