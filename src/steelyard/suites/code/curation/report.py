"""What `steelyard code curate` reports."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from steelyard.core.wording import counted, listed, printable, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.suites.code.curation.curate import Curation
from steelyard.suites.code.report import source_notes, source_warnings

_MOST_CHARACTERS = 200


def curation_report(result: Curation) -> Report:
    dropped = [[task_id, _clause(each.detail)] for task_id, each in result.dropped.items()]
    tables = [Table(["dropped", "why"], dropped), _kept_table(result)]
    return Report(
        title=f"Kept {len(result.kept):,} of {counted(len(result.kept) + len(dropped), 'task')}",
        tables=[table for table in tables if table.rows],
        warnings=list(_warnings(result)),
        notes=list(_notes(result)),
        document=_document(result),
    )


def _clause(text: str) -> str:
    return printable(shortened(" ".join(text.split()), _MOST_CHARACTERS))


def _kept_table(result: Curation) -> Table:
    rows: list[Any] = [
        [
            task_id,
            " ".join(str(each.solutions) for each in references),
            references[0].instructions,
            references[-1].instructions,
            f"{heavy.generator}, at {heavy.scale:,}",
        ]
        for task_id, references in result.kept.items()
        if (heavy := result.measurements[task_id].input)
    ]
    return Table(["kept", "clusters", "slowest reference", "fastest reference", "input"], rows)


def _warnings(result: Curation) -> Iterator[str]:
    yield from result.notes
    for task_id, measurement in result.measurements.items():
        if aside := measurement.set_aside:
            yield (
                f"{task_id}: left out {counted(sum(each.copies for each in aside), 'solution')} "
                f"that passed the tests but not the heavy input ({_clause(aside[0].cause)})."
            )
    if faulty := [name for name, each in result.measurements.items() if each.faults]:
        yield f"A generator made no input for {listed(faulty, 5)}. --json says why."
    if unused := result.unused_generators:
        yield f"No task with solutions has these generators' ids: {printable(listed(unused, 5))}."
    settings = result.request.judging.settings
    yield from source_warnings("the tests", result.unknown_tasks, result.generated, settings)
    if not result.kept:
        yield f"No task was kept, so {result.request.output_file} was not written."


def _notes(result: Curation) -> Iterator[str]:
    request, total = result.request, len(result.measurements)
    yield from source_notes(result.generated, 0, 0)
    if result.generated:
        yield f"To use these generators again: --generators {result.generated.saved.samples}"
    if reasons := Counter(each.reason.replace("_", " ") for each in result.dropped.values()):
        yield f"Dropped: {', '.join(f'{n:,} {reason}' for reason, n in reasons.most_common())}."
    yield (
        f"Measured {counted(total, 'task')} ({total - result.measured_now:,} in an earlier run) "
        f"with {request.meter}, within {request.bounds.time_limit_s:g} s a call and "
        f"{request.bounds.input_bytes / 1e6:g} MB an input."
    )
    if result.kept:
        yield f"Dataset: {request.output_file}"


def _document(result: Curation) -> dict[str, Any]:
    request = result.request
    return {
        "dataset_file": str(request.output_file) if result.kept else None,
        "meter": to_builtins(request.meter),
        "criteria": to_builtins(request.criteria),
        "bounds": to_builtins(request.bounds),
        "seed": request.seed,
        "kept": to_builtins(result.kept),
        "dropped": to_builtins(result.dropped),
        "measurements": to_builtins(result.measurements),
        "measured_now": result.measured_now,
        "unknown_tasks": result.unknown_tasks,
        "unused_generators": result.unused_generators,
        "generation": result.generated and result.generated.document(),
    }
