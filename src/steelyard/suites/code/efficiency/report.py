"""What `steelyard code perf` reports."""

from collections.abc import Iterator
from statistics import median
from typing import Any

import msgspec

from steelyard.core.wording import counted, listed
from steelyard.report.blocks import Table
from steelyard.report.model import Figure, Report, Section, evaluation_document
from steelyard.suites.code.efficiency.benchmark import COSTS, METRICS
from steelyard.suites.code.efficiency.evaluate import PerfEvaluation
from steelyard.suites.code.efficiency.results_files import TaskResult
from steelyard.suites.code.report import source_notes, source_warnings, subset_warning

_TITLES = {"dps": "DPS", "dps_norm": "DPS_norm", "pass@1": "pass@1"}
_COST_HEADING = ["instructions", "CPU ms", "peak MB"]
_COST_SCALES = (1, 1e3, 1e-6)


def perf_report(result: PerfEvaluation, *, every_sample: bool) -> Report:
    summary = result.evaluation.summary
    assert summary
    intervals, scored = summary.annotations["intervals"], [t for t in result.results if t.profiled]
    figures = [Figure(_TITLES[m], summary.metrics[m], intervals[m]) for m in summary.metrics]
    title = f"{result.tasks.heavy.name} ({len(scored)} of {len(result.results)} tasks profiled)"
    return Report(
        tables=[_sample_table(scored) if every_sample else _task_table(scored)],
        sections=[Section(title, "over tasks", figures)],
        warnings=list(_warnings(result)),
        notes=list(_notes(result)),
        document=_document(result),
    )


def _task_table(tasks: list[TaskResult]) -> Table:
    def row(task: TaskResult) -> list[Any]:
        metrics = [result.metrics for _, result in task.profiled]
        columns = ([each[name] for each in metrics if name in each] for name in COSTS)
        medians = [median(column) if column else None for column in columns]
        figures = (task.figures[name] for name in METRICS)
        return [task.task_id, *figures, len(metrics), *_scaled(medians)]

    costs = [f"median {_COST_HEADING[0]}", *_COST_HEADING[1:]]
    return Table(["task", *_TITLES.values(), "profiled", *costs], list(map(row, tasks)))


def _sample_table(tasks: list[TaskResult]) -> Table:
    rows: list[Any] = [
        [
            task.task_id,
            number,
            each.outcome.replace("_", " "),
            each.metrics["dps"],
            *_scaled([each.metrics.get(name) for name in COSTS]),
        ]
        for task in tasks
        for number, (_, each) in enumerate(task.samples)
        if "dps" in each.metrics
    ]
    return Table(["task", "sample", "outcome", "DPS", *_COST_HEADING], rows)


def _scaled(costs: list[float | None]) -> list[Any]:
    return [cost and cost * scale for cost, scale in zip(costs, _COST_SCALES, strict=True)]


def _too_few(result: PerfEvaluation) -> list[str]:
    return [t.task_id for t in result.results if t.samples and not t.profiled and not t.about]


def _warnings(result: PerfEvaluation) -> Iterator[str]:
    tasks, rule = result.results, result.request.rule
    yield from result.tasks.notes
    if lacking := result.tasks.without_tests:
        yield f"Left out {counted(len(lacking), 'task')} without tests: {listed(lacking, 5)}."
    yield from subset_warning([task.task_id for task in tasks if not task.samples])
    if len(counts := {len(task.samples) for task in tasks if task.samples}) > 1:
        yield f"Tasks have from {min(counts):,} to {max(counts):,} samples."
    if not any(task.profiled for task in tasks):
        yield (
            f"There is no DPS, as no task was profiled. That takes {rule.min_correct} passing "
            "samples (--min-correct)."
        )
    for task in tasks:
        if cause := task.about.get("unscorable"):
            yield f"{task.task_id} has no DPS, as {cause}."
    if doubtful := [task.task_id for task in tasks if task.about.get("wrong")]:
        yield (
            f"A reference disagrees with the task's own solution on the heavy input of "
            f"{listed(doubtful, 5)}. Samples are held to the task's solution."
        )
    for task in tasks:
        for cause in {r.evidence["cause"] for _, r in task.profiled if r.outcome == "uncountable"}:
            yield f"A sample for {task.task_id} scores 0, as it {cause}."
    settings = result.request.judging.settings
    yield from source_warnings(
        result.tasks.heavy.name, result.unknown_tasks, result.generated, settings
    )


def _notes(result: PerfEvaluation) -> Iterator[str]:
    evaluation, rule = result.evaluation, result.request.rule
    assert evaluation.summary
    total = sum(len(task.samples) for task in result.results)
    yield from source_notes(result.generated, result.extracted, total)
    if few := _too_few(result):
        yield (
            f"{counted(len(few), 'task')} had under {rule.min_correct} passing samples, and count "
            f"in pass@1 only: {listed(few, 5)}."
        )
    if profiled := evaluation.summary.annotations["profiled"]:
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in profiled.items())
        yield f"Profiled {counted(sum(profiled.values()), 'sample')}: {kinds}."
    yield f"Instructions were counted by {result.meter}."
    yield f"Each sample's instructions, CPU time and peak memory: {result.files[0]}"
    yield f"Evaluation {evaluation.id}"


def _document(result: PerfEvaluation) -> dict[str, Any]:
    tasks = result.results
    return {
        **evaluation_document(result.evaluation),
        "meter": msgspec.to_builtins(result.meter),
        "tasks": {
            t.task_id: {**t.figures, "profiled": len(t.profiled)} for t in tasks if t.samples
        },
        "missing_tasks": [task.task_id for task in tasks if not task.samples],
        "too_few_passed": _too_few(result),
        "unscorable": {t.task_id: t.about["unscorable"] for t in tasks if "unscorable" in t.about},
        "without_tests": result.tasks.without_tests,
        "unknown_tasks": result.unknown_tasks,
        "generation": result.generated and result.generated.document(),
        "results_file": str(result.files[0]),
        "brief_file": str(result.files[1]),
    }
