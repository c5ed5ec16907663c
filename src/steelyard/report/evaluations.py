"""Reports on evaluations, their trials, and what is published."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.evaluation import Evaluation, Runtime
from steelyard.core.results import MOST_TAGS
from steelyard.core.wording import counted, listed, shortened
from steelyard.engine.inspecting import Status
from steelyard.engine.listing import BenchmarkEntry, DatasetEntry
from steelyard.report.blocks import Table
from steelyard.report.generation import usage_text
from steelyard.report.model import Report, evaluation_document
from steelyard.report.text import duration, number, when

_json = json.JSONEncoder(ensure_ascii=False).encode
_MOST_TRIALS_IN_FULL = 5
_CELL_CHARACTERS = 40


def run_report(status: Status) -> Report:
    evaluation = status.evaluation
    metrics = evaluation.summary.metrics if evaluation.summary else {}
    return Report(
        title=f"{evaluation.candidate} on {evaluation.benchmark} (dataset {evaluation.dataset})",
        tables=[Table(["metric", "value"], list(metrics.items())), _tag_table(status)],
        warnings=list(_warnings(status)),
        notes=list(_notes(status)),
        document={**evaluation_document(evaluation), "runtime": evaluation.runtime},
    )


def status_report(status: Status) -> Report:
    evaluation, report = status.evaluation, run_report(status)
    more = {
        "state": evaluation.state,
        "trials": evaluation.trials,
        "finished": sum(status.outcomes.values()),
        "outcomes": status.outcomes,
        "failures": status.failures and status.failures.by_kind,
        "by_tag": status.by_tag,
        "error": evaluation.error,
        "waiting": evaluation.waiting,
        "created": evaluation.created,
        "provenance": evaluation.provenance,
    }
    return replace(report, document={**report.document, **more})


def _tag_table(status: Status) -> Table:
    shown = list(status.by_tag.items())[:MOST_TAGS]
    return Table(
        ["tag", *(shown[0][1] if shown else ())], [[tag, *row.values()] for tag, row in shown]
    )


def _warnings(status: Status) -> Iterator[str]:
    if failures := status.failures:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in failures.by_kind.items())
        yield (
            f"The candidate failed {counted(sum(failures.by_kind.values()), 'trial')} ({kinds}). "
            f"The first was {failures.first_item}: {shortened(failures.first.message, 200)}"
        )
    yield from filter(None, (status.evaluation.error, status.evaluation.waiting))


def _notes(status: Status) -> Iterator[str]:
    evaluation = status.evaluation
    if len(status.by_tag) > MOST_TAGS:
        yield f"Of {len(status.by_tag):,} tags, `benchmark status --json` has the rest."
    outcomes = ", ".join(f"{count:,} {name}" for name, count in list(status.outcomes.items())[:10])
    finished = (
        f"{sum(status.outcomes.values()):,} of {counted(evaluation.trials, 'trial')} finished"
    )
    yield f"{finished}: {outcomes}." if outcomes else f"{finished}."
    if evaluation.runtime:
        yield runtime_line(evaluation.runtime)
    if workers := evaluation.provenance.get("workers"):
        yield f"Workers: {listed(sorted(workers))}."
    yield f"Evaluation {evaluation.id} is {evaluation.state}."


def runtime_line(runtime: Runtime) -> str:
    latency = ", ".join(
        f"{name} {duration(runtime.wall_s[name])}" for name in ("p50", "p90", "p99")
    )
    parts = [
        f"Latency {latency}",
        f"throughput {number(float(f'{runtime.trials_per_s:.3g}'))} trials/s",
    ]
    if runtime.peak_memory_bytes:
        parts.append(f"peak memory {runtime.peak_memory_bytes >> 20:,} MB")
    if runtime.usage:
        parts.append(usage_text(**runtime.usage))
    return "; ".join(parts) + "."


def evidence_report(trials: Iterator[dict[str, Any]]) -> Report:
    """A few trials are shown in full, and more as a table."""
    first = list(islice(trials, _MOST_TRIALS_IN_FULL + 1))
    if len(first) <= _MOST_TRIALS_IN_FULL:
        details = [line for trial in first for line in _in_full(trial)]
        return Report(notes=[*details, f"{counted(len(first), 'trial')}."])
    rows = [
        [
            trial["id"],
            trial["repeat"],
            trial["outcome"],
            _cell(trial["metrics"]),
            shortened((trial["candidate"]["error"] or {}).get("message", ""), 2 * _CELL_CHARACTERS)
            or _cell(trial["candidate"]["value"]),
            _cell(trial["reference"]),
            " ".join([*trial["candidate"]["artifacts"], *trial["artifacts"]]),
            trial["candidate"]["worker"],
            trial["worker"],
        ]
        for trial in chain(first, trials)
    ]
    heading = ["item", "repeat", "outcome", "metrics", "answer", "reference", "artifacts"]
    if any(row[-1] or row[-2] for row in rows):
        heading += ["answered on", "scored on"]
    table = Table(heading, [row[: len(heading)] for row in rows])
    return Report(tables=[table], notes=[f"{counted(len(rows), 'trial')}."])


def _in_full(trial: dict[str, Any]) -> Iterator[str]:
    candidate = trial["candidate"]
    yield f"{trial['id']}, repeat {trial['repeat']}: {trial['outcome'] or 'not scored yet'}"
    fields = {
        "input": trial["input"],
        "reference": trial["reference"],
        "answer": candidate["value"],
    }
    for name, value in (
        fields | {"metrics": trial["metrics"], "evidence": trial["evidence"]}
    ).items():
        yield f"  {name:<10} {shortened(_json(value), 2000)}"
    for stage, worker in ("answered", candidate["worker"]), ("scored", trial["worker"]):
        if worker:
            yield f"  {stage:<10} on the worker {worker}"
    if error := candidate["error"]:
        yield f"  {error['kind']:<10} " + (error["traceback"] or error["message"]).replace(
            "\n", "\n    "
        )
    for name, path in (*candidate["artifacts"].items(), *trial["artifacts"].items()):
        yield f"  {'artifact':<10} {name}: {path}"
    yield ""


def _cell(value: Any) -> str:
    return shortened(_json(value), _CELL_CHARACTERS)


def benchmarks_report(entries: Sequence[BenchmarkEntry]) -> Report:
    def row(evaluation: Evaluation) -> list[str]:
        metrics = list((evaluation.summary.metrics if evaluation.summary else {}).items())[:3]
        result = ", ".join(f"{name} {number(value)}" for name, value in metrics)
        return [
            evaluation.id[:8],
            str(evaluation.candidate),
            evaluation.state,
            when(evaluation.created),
            result,
        ]

    rows = [
        [str(entry.version), f"{entry.dataset} ({entry.items:,})", *cells]
        for entry in entries
        for cells in list(map(row, entry.evaluations)) or [[""] * 5]
    ]
    heading = ["benchmark", "dataset (items)", "evaluation", "candidate", "state", "UTC", "summary"]
    listed = [
        {
            "benchmark": str(entry.version),
            "name": entry.version.name,
            "version": entry.version.number,
            "digest": entry.version.digest,
            "dataset": entry.dataset,
            "items": entry.items,
            "evaluations": [_brief(evaluation) for evaluation in entry.evaluations],
        }
        for entry in entries
    ]
    notes = [] if entries else ["No benchmark is published yet. `steelyard run` publishes one."]
    return Report(tables=[Table(heading, rows)], notes=notes, document={"benchmarks": listed})


def _brief(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "evaluation": evaluation.id,
        "candidate": str(evaluation.candidate),
        "state": evaluation.state,
        "created": evaluation.created,
        "metrics": evaluation.summary and evaluation.summary.metrics,
    }


def datasets_report(entries: Sequence[DatasetEntry]) -> Report:
    rows: list[Any] = [
        [str(each.version), each.items, each.version.digest[:12], each.created] for each in entries
    ]
    return Report(
        tables=[Table(["dataset", "items", "digest", "created"], rows)],
        notes=[] if entries else ["No dataset is published yet. `steelyard dataset add` does."],
        document={"datasets": list(map(_dataset_fields, entries))},
    )


def dataset_report(entry: DatasetEntry, items: Sequence[Item]) -> Report:
    rows = [
        [item.id, _cell(item.input), _cell(item.reference), " ".join(item.tags)] for item in items
    ]
    return Report(
        title=f"{entry.version}: {counted(entry.items, 'item')}",
        tables=[Table(["id", "input", "reference", "tags"], rows)],
        notes=[f"These are the first {len(items):,}."] if len(items) < entry.items else [],
        document={**_dataset_fields(entry), "items": items},
    )


def _dataset_fields(entry: DatasetEntry) -> dict[str, Any]:
    version = entry.version
    named = {"dataset": str(version), "name": version.name, "version": version.number}
    return {**named, "digest": version.digest, "size": entry.items}
