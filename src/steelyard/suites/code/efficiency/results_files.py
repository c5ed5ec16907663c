"""EvalPerf's two results files, with each sample's CPU time, memory and outcome added."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.evaluation import Evaluation
from steelyard.core.jsonvalues import from_json
from steelyard.core.stages import Context, ItemResult
from steelyard.engine.plan import Plan
from steelyard.engine.scoring import result_from
from steelyard.engine.venue import Venue
from steelyard.store.evaluations import Stored
from steelyard.store.files import is_stream, writing
from steelyard.suites.code.efficiency.benchmark import METRICS, task_scores
from steelyard.suites.code.efficiency.dataset import HeavyTask
from steelyard.suites.code.results_file import results_path
from steelyard.suites.code.sources import Source
from steelyard.suites.code.tasks import TaskHead


class TaskResult(NamedTuple):
    task_id: str
    heavy: HeavyTask
    samples: list[tuple[str, ItemResult]]
    figures: Mapping[str, float]
    about: Mapping[str, Any]
    """What was found of its references."""

    @property
    def profiled(self) -> list[tuple[str, ItemResult]]:
        return [sample for sample in self.samples if "dps" in sample[1].metrics]


def results_paths(source: Source, asked: Path | None, inputs: Sequence[Path]) -> tuple[Path, Path]:
    """The full file, and the brief one."""
    full = results_path(source, "evalperf_results.json", asked, inputs)
    brief = full.with_name(f"{full.name.removesuffix('.json')}.brief.json")
    return full, full if is_stream(full) else results_path(source, "", brief, inputs)


def task_results(
    venue: Venue, stored: Stored, tasks: Sequence[tuple[TaskHead, HeavyTask]]
) -> list[TaskResult]:
    found = []
    with closing(venue.trials(stored)) as waiting:
        for (task, heavy), count in zip(tasks, Plan.from_text(stored.plan).counts, strict=True):
            samples = [
                (given["solution"], result_from(score))
                for _, answer, score in islice(waiting, count)
                if score and (given := from_json(answer.value or "null"))
            ]
            figures = task_scores([result for _, result in samples], Context())
            about = samples[0][1].evidence.get("task", {}) if samples else {}
            found.append(TaskResult(task.id, heavy, samples, figures, about))
    return found


def write_results(
    files: tuple[Path, Path],
    config: Mapping[str, Any],
    evaluation: Evaluation,
    tasks: Sequence[TaskResult],
) -> None:
    assert evaluation.summary
    protocol, annotations = evaluation.provenance["protocol"], evaluation.summary.annotations
    shared = {
        "date": datetime.now().strftime("%Y-%m-%d %H:%M"),
        "summary": {name: evaluation.summary.metrics.get(name) for name in METRICS},
        "intervals": annotations["intervals"],
        "meter": protocol["meter"],
        "interpreter": protocol["interpreter"],
        "evaluation": evaluation.id,
        "missing": [task.task_id for task in tasks if not task.samples],
    }
    sampled = [task for task in tasks if task.samples]
    full = {**shared, **config, "eval": {task.task_id: _full(task) for task in sampled}}
    brief = {**shared, "config": config, "eval": {task.task_id: _brief(task) for task in sampled}}
    for path, document in {files[1]: brief, files[0]: full}.items():
        with writing(path) as file:
            file.write(json.dumps(document).encode() + b"\n")


def _figures(task: TaskResult) -> dict[str, float | None]:
    return {name: task.figures.get(name) for name in METRICS}


def _brief(task: TaskResult) -> dict[str, Any]:
    profiled = [
        {"solution": solution, "matching_cluster_idx": result.evidence["cluster"]}
        for solution, result in task.profiled
    ]
    return {**_figures(task), "profiled": profiled}


def _full(task: TaskResult) -> dict[str, Any]:
    heavy = task.heavy
    counts = task.about.get("references") or [None] * len(heavy.references)
    return {
        "task_id": task.task_id,
        "results": [_sample(solution, result) for solution, result in task.samples],
        "ref": [
            {"solution": solution, "score": score, "_num_cpu_instructions": count}
            for solution, score, count in zip(heavy.references, heavy.scores, counts, strict=True)
        ],
        **_figures(task),
        "n_profiled": len(task.profiled) or None,
    }


def _sample(solution: str, result: ItemResult) -> dict[str, Any]:
    metrics = result.metrics
    return {
        "solution": solution,
        "pass": bool(metrics["passed"]),
        "profiled": "dps" in metrics,
        "matching_cluster_idx": result.evidence.get("cluster"),
        "dps": metrics.get("dps"),
        "dps_norm": metrics.get("dps_norm"),
        "_num_cpu_instructions": metrics.get("instructions"),
        "cpu_s": metrics.get("cpu_s"),
        "peak_memory_bytes": metrics.get("peak_memory_bytes"),
        "outcome": result.outcome,
        "cause": result.evidence.get("cause"),
    }
