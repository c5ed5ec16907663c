"""The Python interface. Each function imports what it needs, so that commands start quickly."""

import gc
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import astuple, replace

from steelyard.core import evaluation as plain
from steelyard.core.benchmark import Benchmark
from steelyard.core.dataset import Dataset
from steelyard.core.errors import InputError
from steelyard.report.notebook import Comparison, Evaluation, Ranking, Rows, with_rows
from steelyard.store.database import Database
from steelyard.store.home import Home

if TYPE_CHECKING:
    from steelyard.engine.evaluating import RunOptions
    from steelyard.report.documents import Written

Reference = plain.Evaluation | str | os.PathLike[str]
"""An evaluation, its id or the start of it, `CANDIDATE@VERSION`, or an exported file."""

_LARGE_DATASET = 20_000


def open_store() -> Database:
    return Database(Home())


def evaluate(
    benchmark: Benchmark | str,
    candidate: Callable[..., Any] | str,
    *,
    version: int | None = None,
    repeats: int = 1,
    workers: int | None = None,
) -> Evaluation:
    """Publish the benchmark and the candidate, run every item, and reduce the scores.

    Either may be given as `FILE.py:NAME`, or as `NAME@VERSION` once it is published. A candidate's
    failure is scored. Any other raises `IncompleteError`.
    """
    from steelyard.engine.evaluating import RunOptions

    with open_store() as store:
        options = RunOptions(version=version, repeats=repeats, workers=workers)
        return _shown(run(store, benchmark, candidate, options))


def run(
    store: Database,
    benchmark: Benchmark | str,
    candidate: Callable[..., Any] | str,
    options: "RunOptions",
    dataset: str | None = None,
) -> plain.Evaluation:
    """`dataset` names a published one to use in place of the benchmark's own."""
    from steelyard.engine import evaluating, references
    from steelyard.engine.plan import StoredDataset
    from steelyard.engine.publish import with_dataset

    with references.References(store) as given:
        rule = given.benchmark(benchmark)
        program, version = given.candidate(candidate)
    if isinstance(benchmark, str) and rule.dataset.size > _LARGE_DATASET:
        gc.collect()  # the items of its file, which are in the store now
    if dataset:
        rule = with_dataset(rule, references.published(store, "dataset", dataset, StoredDataset)[0])
    if version and options.version not in (None, version.number):
        raise InputError(f"{version} has its number already. Leave out the version.")
    return evaluating.evaluate(
        store, rule, program, replace(options, named=version)
    ).stored.evaluation


def resume(evaluation: Evaluation | str, *, workers: int | None = None) -> Evaluation:
    """Finish an incomplete evaluation, with its programs as they were published."""
    from steelyard.engine import evaluating

    with open_store() as store:
        options = evaluating.RunOptions(workers=workers)
        return _shown(evaluating.resume(store, _text(evaluation), options).evaluation)


def rescore(
    evaluation: Evaluation | str, benchmark: Benchmark | str, *, workers: int | None = None
) -> Evaluation:
    """A new evaluation: this benchmark's scoring rule over that evaluation's answers."""
    from steelyard.engine import rescoring
    from steelyard.engine.evaluating import RunOptions

    with open_store() as store:
        options = RunOptions(workers=workers)
        return _shown(rescoring.rescore(store, _text(evaluation), benchmark, options).evaluation)


def compare(
    old: Reference, new: Reference, *, costs: Sequence[str] = (), margin: float | None = None
) -> Comparison:
    """Whether `new` is really better. `costs` adds any of `wall_s`, `cost_usd` and the like."""
    from steelyard.engine import comparing
    from steelyard.engine.results import pair_from

    with open_store() as store:
        before, after = pair_from(store, _text(old), _text(new))
        found = comparing.compare(store, before, after, costs, margin)
    return Comparison(_shown(found.old, old), _shown(found.new, new), found.items, found.metrics)


def write_report(
    *evaluations: Reference,
    format: str = "markdown",
    items: bool = False,
    costs: Sequence[str] = (),
    margin: float | None = None,
) -> "Written":
    """As `markdown`, `json`, `csv` or `html`. On each benchmark, the first is the baseline."""
    from steelyard.report.documents import Form, written
    from steelyard.report.findings import opened_all
    from steelyard.views import view_of

    form = Form(format=cast(Any, format), items=items, costs=costs, margin=margin)
    with open_store() as store:
        return written(store, view_of, opened_all(store, list(map(_text, evaluations))), form)


def rank(benchmark: Benchmark | str, *, metric: str | None = None) -> Ranking:
    """Order the candidates on `NAME@VERSION`, or on a name's highest version."""
    from steelyard.engine import ranking

    with open_store() as store:
        found = ranking.rank(store, benchmark, metric)
    places = [replace(place, evaluation=_shown(place.evaluation)) for place in found.places]
    return Ranking(*astuple(replace(found, places=places)))


def load_evaluation(evaluation: Reference) -> Evaluation:
    """By its id or the start of it, as `CANDIDATE@VERSION`, or from an exported file."""
    from steelyard.report.findings import opened_all

    with open_store() as store:
        return _shown(opened_all(store, [_text(evaluation)])[0].evaluation, evaluation)


def export(evaluation: Evaluation | str, path: str | os.PathLike[str]) -> Evaluation:
    """Write the one file that `compare` needs of it on another machine."""
    from steelyard.engine import results

    with open_store() as store:
        return _shown(results.export(store, _text(evaluation), Path(path)), evaluation)


def load_dataset(
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    id: str = "id",
    input: Sequence[str] = (),
    reference: Sequence[str] = (),
    files: Sequence[str] = (),
    text: Sequence[str] = (),
) -> Dataset:
    """From a JSONL, JSON, CSV or Parquet file, or the published dataset `NAME@VERSION`."""
    from steelyard.engine import datasets
    from steelyard.store.dataset_files import Columns, read_dataset

    path = Path(os.path.expanduser(source))
    if isinstance(source, str) and not path.is_file() and ("@" in path.name or not path.suffix):
        with open_store() as store:
            return datasets.published_dataset(store, source)
    lists = ([each] if isinstance(each, str) else each for each in (input, reference, files, text))
    return read_dataset(path, name, Columns(id, *lists))


def _text(reference: Reference) -> str:
    return reference.id if isinstance(reference, plain.Evaluation) else os.fspath(reference)


def _shown(evaluation: plain.Evaluation, given: Reference = "") -> Evaluation:
    from steelyard.engine.results import names_an_export

    reference = os.path.abspath(_text(given)) if names_an_export(_text(given)) else evaluation.id
    return with_rows(evaluation, partial(_rows, reference))


def _rows(reference: str, of: str) -> Rows:
    from steelyard.report.findings import opened_all
    from steelyard.report.rows import item_rows, trial_rows

    with open_store() as store:
        (opened,) = opened_all(store, [reference])
        return trial_rows(opened) if of == "trials" else list(item_rows(opened))
