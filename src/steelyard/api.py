"""The Python interface. Each function imports what it needs, so that commands start quickly."""

import gc
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import astuple, replace

from steelyard.core.benchmark import Benchmark
from steelyard.core.dataset import Dataset
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation
from steelyard.store.database import Database
from steelyard.store.home import Home

if TYPE_CHECKING:
    from steelyard.engine.evaluating import RunOptions
    from steelyard.report.comparisons import Comparison, Ranking

Reference = Evaluation | str | os.PathLike[str]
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
        return run(store, benchmark, candidate, options)


def run(
    store: Database,
    benchmark: Benchmark | str,
    candidate: Callable[..., Any] | str,
    options: "RunOptions",
    dataset: str | None = None,
) -> Evaluation:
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
        return evaluating.resume(store, _text(evaluation), options).evaluation


def rescore(
    evaluation: Evaluation | str, benchmark: Benchmark | str, *, workers: int | None = None
) -> Evaluation:
    """A new evaluation: this benchmark's scoring rule over that evaluation's answers."""
    from steelyard.engine import rescoring
    from steelyard.engine.evaluating import RunOptions

    with open_store() as store:
        options = RunOptions(workers=workers)
        return rescoring.rescore(store, _text(evaluation), benchmark, options).evaluation


def compare(
    old: Reference, new: Reference, *, costs: Sequence[str] = (), margin: float | None = None
) -> "Comparison":
    """Whether `new` is really better. `costs` adds any of `wall_s`, `cost_usd` and the like."""
    from steelyard.engine import comparing
    from steelyard.engine.results import pair_from
    from steelyard.report.comparisons import Comparison

    with open_store() as store:
        before, after = pair_from(store, _text(old), _text(new))
        return Comparison(*astuple(comparing.compare(store, before, after, costs, margin)))


def rank(benchmark: Benchmark | str, *, metric: str | None = None) -> "Ranking":
    """Order the candidates on `NAME@VERSION`, or on a name's highest version."""
    from steelyard.engine import ranking
    from steelyard.report.comparisons import Ranking

    with open_store() as store:
        return Ranking(*astuple(ranking.rank(store, benchmark, metric)))


def export(evaluation: Evaluation | str, path: str | os.PathLike[str]) -> Evaluation:
    """Write the one file that `compare` needs of it on another machine."""
    from steelyard.engine import results

    with open_store() as store:
        return results.export(store, _text(evaluation), Path(path))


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
    return reference.id if isinstance(reference, Evaluation) else os.fspath(reference)
