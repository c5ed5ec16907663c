"""Looking at what the store holds: datasets, benchmarks, evaluations and their trials."""

import shutil
from collections import Counter
from collections.abc import Generator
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
from steelyard.engine.folders import artifact_paths
from steelyard.engine.items import item_from, item_lines
from steelyard.engine.plan import Plan
from steelyard.store import evaluations, trials
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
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
    by_tag: dict[str, dict[str, float]]
    """For each tag, the number of its `items` and the mean of each of their figures."""


def as_it_stands(home: Home, evaluation: Evaluation) -> Evaluation:
    """One that was killed could not record that it is no longer running."""
    if evaluation.state == "running" and is_abandoned(home, evaluation.id):
        return replace(evaluation, state="incomplete", error="It was killed.")
    return evaluation


def is_abandoned(home: Home, evaluation_id: str) -> bool:
    with locked(home.locks / evaluation_id, wait=False) as free:
        return free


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
    return Status(as_it_stands(home, stored.evaluation), outcomes, failures, by_tag)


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
    database: Database, reference: str, wanted: TrialFilter
) -> Generator[dict[str, Any], None, None]:
    """All that is known of each chosen trial. One that awaits its score has no outcome."""
    home = database.home
    with database.reading() as connection:
        stored = evaluations.find(connection, reference)
        plan = Plan.from_text(stored.plan)
        lines = item_lines(plan.benchmark.dataset, home.artifacts)
        if unknown := wanted.items and set(wanted.items) - {item_from(line).id for line in lines}:
            raise InputError(f"{stored.evaluation.dataset} has no item {listed(sorted(unknown))}.")
        for trial, answer, score in trials.all_trials(connection, stored.key):
            if wanted.outcomes and not (score and score.outcome in wanted.outcomes):
                continue
            position = plan.position_of(trial)
            item = item_from(lines[position])
            if (not wanted.items or item.id in wanted.items) and (
                not wanted.tags or not set(wanted.tags).isdisjoint(item.tags)
            ):
                place = {"repeat": trial - plan.trials_of(position)[0]}
                yield msgspec.structs.asdict(item) | place | trial_fields(home, answer, score)


def trial_fields(home: Home, answer: Answer, score: Score | None) -> dict[str, Any]:
    return {
        "candidate": {
            "state": "failed" if answer.error else "succeeded",
            "value": answer.value and from_json(answer.value),
            "error": answer.error and from_json(answer.error),
            "artifacts": artifact_paths(home.outputs, answer.artifacts),
            **{name: getattr(answer, name) for name in COSTS},
        },
        "outcome": score and score.outcome,
        "metrics": from_json(score.metrics) if score else {},
        "evidence": score and from_json(score.evidence),
        "artifacts": artifact_paths(home.outputs, score.artifacts if score else None),
    }


def export_artifacts(trial: dict[str, Any], folder: Path) -> int:
    """Copy a trial's to `ITEM/REPEAT/STAGE/NAME`, and point it at the copies. Says how many."""
    # An id is any text, so it is escaped: "../x" must stay inside the folder.
    name = quote(trial["id"], safe="")
    name = name.replace(".", "%2E") if not name.strip(".") else name
    stages = {"candidate": trial["candidate"]["artifacts"], "evaluator": trial["artifacts"]}
    for stage, artifacts in stages.items():
        for relative, source in artifacts.items():
            artifacts[relative] = copy = folder / name / str(trial["repeat"]) / stage / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    return sum(map(len, stages.values()))
