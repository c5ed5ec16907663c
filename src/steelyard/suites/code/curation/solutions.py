"""Gathers solutions from files of samples and of results, and finds those that pass."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json
from steelyard.core.wording import listed
from steelyard.engine.venue import Venue
from steelyard.store.rows import Row, read_rows
from steelyard.suites.code.evaluate import judge_source
from steelyard.suites.code.extraction import without_examples
from steelyard.suites.code.sample_files import Sample, check_size, no_samples, read_samples
from steelyard.suites.code.settings import Judging
from steelyard.suites.code.shape import shape_of
from steelyard.suites.code.sources import open_source
from steelyard.suites.code.task_finder import TaskFinder
from steelyard.suites.code.tasks import TaskHead, TaskSet


class Solution(Struct, frozen=True):
    source: str
    copies: int


class Gathered(Struct, frozen=True):
    path: Path
    """A temporary file of samples that holds them all."""
    task_set: TaskSet
    counts: Counter[str]
    unknown_tasks: Counter[str]


@contextmanager
def gathering(paths: Sequence[Path], finder: TaskFinder) -> Iterator[Gathered]:
    tasks: dict[str, TaskHead] = {}
    counts, unknown = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        with open(merged := Path(folder, "solutions.jsonl"), "w") as file:
            for path in paths:
                before = counts.total() + unknown.total()
                for sample, task in _samples(path, finder.find, tasks):
                    if task is None:
                        unknown[sample.shown_id] += 1
                        continue
                    tasks[task.id] = task
                    counts[task.id] += 1
                    field = "completion" if sample.continues_prompt else "solution"
                    print(json.dumps({"task_id": task.id, field: sample.text}), file=file)
                if counts.total() + unknown.total() == before:
                    raise no_samples(path)
        if not counts:
            raise InputError(
                f"There are no tests for any solution in {paths[0]} ({listed(list(unknown), 3)}). "
                "Give the file of their tasks, as --tasks."
            )
        ordered = [t for each in finder.opened.values() for t in each.tasks if t.id in tasks]
        digest = digest_json([task.digest for task in ordered])
        yield Gathered(merged, TaskSet("curation", "", digest, None, ordered), counts, unknown)


def _samples(
    path: Path, find: Callable[[str], TaskHead | None], named: dict[str, TaskHead]
) -> Iterator[tuple[Sample, TaskHead | None]]:
    """A results file may list a task with no solution. It goes in `named`, to be reported."""
    first = next(read_rows(path), None) if path.is_file() else None
    if first is None or not _holds_results(first):
        yield from read_samples(path, find)
        return
    for row in read_rows(path):
        if not _holds_results(row):
            raise row.error(
                "there is no `eval`, as in the results before it. Give it its own file."
            )
        named.update((task.id, task) for task_id in row.get("eval") if (task := find(task_id)))
        yield from ((sample, find(sample.task_id)) for sample in _result_samples(row))


def _holds_results(row: Row) -> bool:
    return row.get("task_id") is None and type(row.get("eval")) is dict


def _result_samples(results: Row) -> Iterator[Sample]:
    for task_id, task in results.get("eval").items():
        rows: Any = task.get("results", task.get("profiled")) if type(task) is dict else task
        if type(rows) is not list:
            raise results.error(f"{task_id} has no list of `results` or `profiled`. Give it one.")
        for number, row in enumerate(rows):
            place = f"{results.place}, {task_id}[{number}]"
            if type(row) is not dict or not isinstance(row.get("solution"), str):
                raise InputError(f"{place}: there is no `solution`. Give one, as text.")
            check_size(row["solution"], place)
            yield Sample(place, task_id, row["solution"], False, row, "solution")


def passing_solutions(
    venue: Venue,
    gathered: Gathered,
    sanitize: bool | None,
    judging: Judging,
    hidden: Sequence[str],
    show_progress: Callable[[int, int], None],
) -> dict[str, list[Solution]]:
    """For every task, the commonest first."""
    found: dict[str, list[Solution]] = {task.id: [] for task in gathered.task_set.tasks}
    with open_source(gathered.path, gathered.task_set, venue, sanitize) as source:
        judged, _ = judge_source(venue, gathered.task_set, source, judging, hidden, show_progress)
    with closing(venue.trials(judged)) as waiting:
        for task, count in zip(source.tasks, source.counts, strict=True):
            found[task.id] = _distinct(
                [
                    without_examples(from_json(answer.value or '""'), task.entry_point)
                    for _, answer, score in islice(waiting, count)
                    if score and score.outcome == "passed"
                ]
            )
    return found


def _distinct(sources: list[str]) -> list[Solution]:
    alike: dict[str, list[str]] = {}
    for source in sorted(sources, key=lambda source: (len(source), source)):
        alike.setdefault(shape_of(source).key, []).append(source)
    solutions = [Solution(copies[0], len(copies)) for copies in alike.values()]
    return sorted(solutions, key=lambda each: -each.copies)
