"""The Python interface. It works on this machine, or where `use` or the saved login says."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import astuple, replace

from steelyard import operations
from steelyard.core import evaluation as plain
from steelyard.core.benchmark import Benchmark
from steelyard.core.dataset import Dataset
from steelyard.core.errors import InputError
from steelyard.engine import datasets, results
from steelyard.engine.beginning import RunOptions
from steelyard.engine.plan import StoredDataset
from steelyard.engine.venue import Venue
from steelyard.report.notebook import Comparison, Evaluation, Ranking, Rows, with_rows
from steelyard.report.written import Form, Written
from steelyard.server.place import open_venue

Reference = plain.Evaluation | str | os.PathLike[str]
"""An evaluation, its id or the start of it, `CANDIDATE@VERSION`, or an exported file."""

_LARGE_DATASET = 20_000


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
    with open_venue() as venue:
        options = RunOptions(version=version, repeats=repeats, workers=workers)
        return _shown(run(venue, benchmark, candidate, options))


def run(
    venue: Venue,
    benchmark: Benchmark | str,
    candidate: Callable[..., Any] | str,
    options: RunOptions,
    dataset: str | None = None,
) -> plain.Evaluation:
    """`dataset` names a published one to use in place of the benchmark's own."""
    from steelyard.engine import references
    from steelyard.engine.publish import with_dataset

    with references.References(venue) as given:
        rule = given.benchmark(benchmark)
        program, version = given.candidate(candidate)
    if isinstance(benchmark, str) and rule.dataset.size > _LARGE_DATASET:
        gc.collect()  # the items of its file, which are in the store now
    if dataset:
        rule = with_dataset(rule, references.published(venue, "dataset", dataset, StoredDataset)[0])
    if version and options.version not in (None, version.number):
        raise InputError(f"{version} has its number already. Leave out the version.")
    return venue.evaluate(rule, program, replace(options, named=version)).stored.evaluation


def resume(evaluation: Evaluation | str, *, workers: int | None = None) -> Evaluation:
    """Finish an incomplete evaluation, with its programs as they were published."""
    with open_venue() as venue:
        return _shown(venue.resume(_text(evaluation), RunOptions(workers=workers)).evaluation)


def rescore(
    evaluation: Evaluation | str, benchmark: Benchmark | str, *, workers: int | None = None
) -> Evaluation:
    """A new evaluation: this benchmark's scoring rule over that evaluation's answers."""
    with open_venue() as venue:
        return _shown(rescored(venue, _text(evaluation), benchmark, RunOptions(workers=workers)))


def rescored(
    venue: Venue, evaluation: str, benchmark: Benchmark | str, options: RunOptions
) -> plain.Evaluation:
    from steelyard.engine.references import References

    with References(venue) as given:
        rule = given.benchmark(benchmark)
    return venue.rescore(evaluation, rule, options).evaluation


def evidence_from(
    venue: Venue, wanted: operations.GetEvidence, most: int | None
) -> Iterator[dict[str, Any]]:
    """Memory holds one page of trials at a time."""
    left = sys.maxsize if most is None else most
    while True:
        page = venue.ask(replace(wanted, limit=min(left, operations.MAX_EVIDENCE)))
        yield from (trial for _, trial in page)
        if len(page) < operations.MAX_EVIDENCE:
            return
        wanted, left = replace(wanted, start=page[-1][0] + 1), left - len(page)
        del page


def compare(
    old: Reference, new: Reference, *, costs: Sequence[str] = (), margin: float | None = None
) -> Comparison:
    """Whether `new` is really better. `costs` adds any of `wall_s`, `cost_usd` and the like."""
    with open_venue() as venue:
        found = venue.ask(
            operations.Compare(_named(venue, old), _named(venue, new), list(costs), margin)
        )
    return Comparison(_shown(found.old, old), _shown(found.new, new), *astuple(found)[2:])


def write_report(
    *evaluations: Reference,
    format: str = "markdown",
    items: bool = False,
    costs: Sequence[str] = (),
    margin: float | None = None,
) -> Written:
    """As `markdown`, `json`, `csv` or `html`. On each benchmark, the first is the baseline."""
    form = Form(format=cast(Any, format), items=items, costs=costs, margin=margin)
    with open_venue() as venue:
        return venue.ask(
            operations.WriteReport([_named(venue, each) for each in evaluations], form)
        )


def rank(benchmark: Benchmark | str, *, metric: str | None = None) -> Ranking:
    """Order the candidates on `NAME@VERSION`, or on a name's highest version."""
    from steelyard.engine.references import References, names_a_file

    with open_venue() as venue:
        if isinstance(benchmark, str) and not names_a_file(benchmark):
            found = venue.ask(operations.Rank(benchmark, None, metric))
        else:
            with References(venue) as given:
                stored = given.benchmark(benchmark)
            found = venue.ask(operations.Rank(stored.name, stored.digest, metric))
    places = [replace(place, evaluation=_shown(place.evaluation)) for place in found.places]
    return Ranking(*astuple(replace(found, places=places)))


def load_evaluation(evaluation: Reference) -> Evaluation:
    """By its id or the start of it, as `CANDIDATE@VERSION`, or from an exported file."""
    with open_venue() as venue:
        return _shown(venue.ask(operations.Open(_named(venue, evaluation)))[0], evaluation)


def export(evaluation: Evaluation | str, path: str | os.PathLike[str]) -> Evaluation:
    """Write the one file that `compare` needs of it on another machine."""
    with open_venue() as venue:
        exported, text = venue.ask(operations.Export(_named(venue, evaluation)))
    results.write_export(Path(path), text)
    return _shown(exported, evaluation)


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
    from steelyard.engine.references import published
    from steelyard.store.dataset_files import Columns, read_dataset

    path = Path(os.path.expanduser(source))
    if isinstance(source, str) and not path.is_file() and ("@" in path.name or not path.suffix):
        with open_venue() as venue:
            return datasets.loaded(
                published(venue, "dataset", source, StoredDataset)[0], venue.home
            )
    lists = ([each] if isinstance(each, str) else each for each in (input, reference, files, text))
    return read_dataset(path, name, Columns(id, *lists))


def _text(reference: Reference) -> str:
    return reference.id if isinstance(reference, plain.Evaluation) else os.fspath(reference)


def _named(venue: Venue, reference: Reference) -> results.Reference:
    text = _text(reference)
    return venue.exported(text) if results.names_an_export(text) else text


def _shown(evaluation: plain.Evaluation, given: Reference = "") -> Evaluation:
    is_file = results.names_an_export(_text(given))
    return with_rows(
        evaluation, partial(_rows, os.path.abspath(_text(given)) if is_file else evaluation.id)
    )


def _rows(reference: str, of: Any) -> Rows:
    with open_venue() as venue:
        return venue.ask(operations.Open(_named(venue, reference), of))[1]
