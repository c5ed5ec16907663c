"""Finds gaps and broken programs in samples: the work behind `steelyard code syncheck`."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import counted, listed
from steelyard.report.model import Report
from steelyard.store.home import Home
from steelyard.suites.code.extraction import compile_error
from steelyard.suites.code.sample_files import no_samples, read_samples
from steelyard.suites.code.task_finder import TaskFinder


class Fault(Struct, frozen=True):
    task_id: str
    place: str
    reason: str


class SyntaxCheck(Struct, frozen=True, kw_only=True):
    samples: int
    tasks: int
    samples_wanted: int
    missing_tasks: list[str]
    short_tasks: dict[str, int]
    """Those with some samples but fewer than wanted, and how many they have."""
    empty: list[Fault]
    not_compiling: list[Fault]
    unknown_tasks: dict[str, int]

    @property
    def ok(self) -> bool:
        return not (self.missing_tasks or self.short_tasks or self.empty or self.not_compiling)


def check_samples(path: Path, dataset: str | None, samples_wanted: int, home: Home) -> SyntaxCheck:
    """Samples are checked as given, with no extraction."""
    finder, error_once = TaskFinder(dataset, home), lru_cache(maxsize=256)(compile_error)
    counts: Counter[str] = Counter()
    unknown: Counter[str] = Counter()
    empty, not_compiling = [], []
    for sample, task in read_samples(path, finder.find):
        if task is None:
            unknown[sample.shown_id] += 1
            continue
        counts[task.id] += 1
        if not sample.text.strip():
            empty.append(Fault(task.id, sample.place, "it is empty"))
        elif error := error_once(
            task.prompt + sample.text if sample.continues_prompt else sample.text
        ):
            not_compiling.append(Fault(task.id, sample.place, error))
    if not counts and not unknown:
        raise no_samples(path)
    if not finder.opened:
        raise InputError(
            f"The ids in {path} ({listed(list(unknown), 3)}) name no dataset. Give --dataset."
        )
    ids = [task.id for tasks in finder.opened.values() for task in tasks.tasks]
    return SyntaxCheck(
        samples=counts.total(),
        tasks=len(ids),
        samples_wanted=samples_wanted,
        missing_tasks=[each for each in ids if each not in counts],
        short_tasks={each: counts[each] for each in ids if 0 < counts[each] < samples_wanted},
        empty=empty,
        not_compiling=not_compiling,
        unknown_tasks=dict(unknown),
    )


def check_report(check: SyntaxCheck, *, verbose: bool) -> Report:
    warnings = []
    if unknown := check.unknown_tasks:
        warnings.append(
            f"Left out {counted(sum(unknown.values()), 'row')} of "
            f"{counted(len(unknown), 'unknown task')}: {listed(list(unknown))}."
        )
    document = {"ok": check.ok, **msgspec.to_builtins(check)}
    return Report(warnings=warnings, notes=list(_findings(check, verbose)), document=document)


def _findings(check: SyntaxCheck, verbose: bool) -> Iterator[str]:
    if missing := check.missing_tasks:
        yield f"No sample for {counted(len(missing), 'task')}: {', '.join(missing)}."
    for task_id, count in check.short_tasks.items():
        yield f"{task_id} has {count:,} of {counted(check.samples_wanted, 'sample')}."
    for fault in check.empty:
        yield f"{fault.place}: the sample for {fault.task_id} is empty."
    for fault in check.not_compiling:
        reason = f": {fault.reason}" if verbose else ""
        yield f"{fault.place}: the sample for {fault.task_id} does not compile{reason}."
    complete = check.tasks - len(check.missing_tasks) - len(check.short_tasks)
    sound = check.samples - len(check.empty) - len(check.not_compiling)
    yield f"Complete: {complete:,} of {counted(check.tasks, 'task')}."
    yield f"Compiling: {sound:,} of {counted(check.samples, 'sample')}."
