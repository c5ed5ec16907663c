"""A complete evaluation's results, from the store or from an exported file."""

import base64
import gzip
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation, Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.results import ItemTable
from steelyard.engine.inspecting import as_it_stands, item_table
from steelyard.engine.plan import Plan, StoredBenchmark
from steelyard.engine.runtime import item_costs
from steelyard.store import evaluations, trials
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.files import replacing
from steelyard.store.home import Home
from steelyard.store.rows import opened_text

MAX_EXPORT_CHARACTERS = 1_000_000_000

_FORMAT, _VERSION = "steelyard-evaluation", 1

Costs = dict[str, list[float | None]]


class Results(NamedTuple):
    evaluation: Evaluation
    benchmark: StoredBenchmark
    items: ItemTable
    counts: list[int]
    costs: Callable[[], Costs]
    scores: Callable[[], list[Score]]
    """With their artifacts in the store."""

    def pairs_on(self, metric: Metric) -> bool:
        return metric.item_metric in (self.items.partial if metric.partial else self.items.figures)


class _Export(Struct, frozen=True, kw_only=True):
    format: str
    version: int
    evaluation: Evaluation
    benchmark: StoredBenchmark
    items: ItemTable
    counts: list[int]
    costs: Costs
    scores: list[Score]
    """Only if they hold timings, or a metric has to be resampled through the reducer."""
    artifacts: dict[str, str]
    """Those of the scores, in Base64."""


class Exported(Struct, frozen=True):
    """An exported evaluation that has been sent to a server, as an artifact."""

    name: str
    digest: str

    def path_in(self, home: Home) -> Path:
        if home.artifacts.fetch([self.digest]):
            raise InputError(f"{self.name} has not been sent.")
        return home.artifacts.path(self.digest)


class ExportedHere(Exported, frozen=True):
    """One that is read where it lies. No request can name such a one."""

    def path_in(self, home: Home) -> Path:
        return Path(self.name)


Reference = str | Exported
"""Text names an evaluation in the store."""


def pair_from(database: Database, old: Reference, new: Reference) -> tuple[Results, Results]:
    """A candidate's version stands for its newest evaluation on the other one's benchmark."""
    after = results_from(database, new)
    before = results_from(database, old, after.benchmark.digest)
    if before.benchmark.digest != after.benchmark.digest:
        after = results_from(database, new, before.benchmark.digest)
    return before, after


def results_from(database: Database, reference: Reference, preferred: str | None = None) -> Results:
    if isinstance(reference, Exported):
        path = reference.path_in(database.home)
        try:
            return _imported(database, path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), reference.name)) from None
    with database.reading() as connection:
        return stored_results(database, evaluations.find(connection, reference, preferred))


def names_an_export(reference: str) -> bool:
    if os.path.isfile(reference):
        return True
    is_version = re.search("@v?[0-9]+$", reference)  # a model's name may hold a slash
    return not is_version and ("/" in reference or reference.endswith((".json", ".gz")))


def stored_results(database: Database, stored: Stored) -> Results:
    evaluation = as_it_stands(database, stored.evaluation)
    if evaluation.state != "complete":
        raise InputError(
            f"Evaluation {evaluation.id} is {evaluation.state}, so it has no results. "
            f"`steelyard benchmark status {evaluation.id[:8]}` says more."
        )
    plan = Plan.from_text(stored.plan)

    def costs() -> Costs:
        with database.reading() as connection:
            return item_costs(connection, stored.key, plan)

    def scores() -> list[Score]:
        with database.reading() as connection:
            return list(trials.all_scores(connection, stored.key))

    table = item_table(database.home, stored)
    return Results(evaluation, plan.benchmark, table, plan.counts, costs, scores)


def export(database: Database, reference: Reference) -> tuple[Evaluation, str]:
    """As JSON. It holds no source and no answers."""
    results = results_from(database, reference)
    summary = results.evaluation.summary
    given = (m for m in results.benchmark.metrics if summary and m.name in summary.metrics)
    is_timing = results.benchmark.evaluator.needs.exclusive
    scores = results.scores() if is_timing or not all(map(results.pairs_on, given)) else []
    digests = {
        d for score in scores if score.artifacts for d in from_json(score.artifacts).values()
    }
    document = _Export(
        format=_FORMAT,
        version=_VERSION,
        evaluation=results.evaluation,
        benchmark=results.benchmark,
        items=results.items,
        counts=results.counts,
        costs=results.costs(),
        scores=scores,
        artifacts={d: base64.b64encode(database.home.outputs.get(d)).decode() for d in digests},
    )
    return results.evaluation, to_json(msgspec.to_builtins(document)) + "\n"


def write_export(path: Path, text: str) -> None:
    """It is gzipped if its name ends in `.gz`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file, such as baseline.json.")
    content = text.encode()
    try:
        with replacing(path, durable=True) as file:
            file.write(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _imported(database: Database, path: Path) -> Results:
    with opened_text(path) as file:
        text = file.read(MAX_EXPORT_CHARACTERS + 1)
    if len(text) > MAX_EXPORT_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_EXPORT_CHARACTERS:,} characters.")
    try:
        document = _checked(path, from_json(text))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not an exported evaluation ({error}). "
            "Make one with `steelyard benchmark export`."
        ) from None

    def scores() -> list[Score]:
        for content in document.artifacts.values():
            database.home.outputs.put(base64.b64decode(content))
        return document.scores

    parts = (document.evaluation, document.benchmark, document.items, document.counts)
    return Results(*parts, lambda: document.costs, scores)


def _checked(path: Path, found: Any) -> _Export:
    if isinstance(found, dict) and {"schema", "benchmarks"} <= found.keys():
        raise InputError(f"{path} holds timed programs. Use `steelyard programs compare`.")
    if not isinstance(found, dict) or found.get("format") != _FORMAT:
        raise ValueError("its `format` does not say so")
    if isinstance(found.get("version"), int) and found["version"] > _VERSION:
        raise InputError(f"{path} was exported by a newer Steelyard. Upgrade to read it.")
    document = msgspec.convert(found, _Export)
    size, items = document.benchmark.dataset.size, document.items
    columns: list[list[Any]] = [items.ids, document.counts, *items.figures.values()]
    columns += [*document.costs.values(), *items.partial.values()]
    named = (d for s in document.scores if s.artifacts for d in from_json(s.artifacts).values())
    if (
        document.evaluation.summary is None
        or any(len(column) != size for column in columns)
        or not all(math.isfinite(value) for column in items.figures.values() for value in column)
        or not all(
            math.isfinite(value or 0) for column in items.partial.values() for value in column
        )
        or not all(each and 0 <= min(each) <= max(each) < size for each in items.tags.values())
        or len(document.scores) not in (0, sum(document.counts))
        or not all(digest in document.artifacts and digest.isalnum() for digest in named)
    ):
        raise ValueError("its parts do not fit together")
    return document
