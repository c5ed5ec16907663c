"""Scores samples, from a file or from a model: the work behind `steelyard code evaluate`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation
from steelyard.core.jsonvalues import from_json
from steelyard.core.stages import Summary
from steelyard.engine.beginning import RunOptions
from steelyard.engine.evaluating import Finished
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import TrialRow, Venue
from steelyard.process import sandbox
from steelyard.suites.code.benchmark import (
    code_benchmark,
    metric_name,
    run_settings,
    tests_in,
    verdict_in,
)
from steelyard.suites.code.generation import Generated, GenerationRequest
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.results_file import TaskResults, results_path, write_results
from steelyard.suites.code.settings import DEFAULT_KS, Judging
from steelyard.suites.code.sources import Source, open_source
from steelyard.suites.code.tasks import DatasetChoice, TaskHead, TaskSet, open_tasks


class CodeRequest(Struct, frozen=True, kw_only=True):
    dataset: DatasetChoice
    samples: Path | GenerationRequest
    sanitize: bool | None = None
    """Whether to extract code. By default, from a model's replies and from what looks like one."""
    judging: Judging = field(default_factory=Judging)
    ks: Sequence[int] = DEFAULT_KS
    output_file: Path | None = None


class CodeEvaluation(Struct, frozen=True, kw_only=True):
    request: CodeRequest
    evaluation: Evaluation
    summary: Summary
    task_set: TaskSet
    samples_by_task: dict[str, int]
    unknown_tasks: dict[str, int]
    """Rows that were left out, by the id of a task that the dataset lacks."""
    judged: int
    """Samples that ran now. The others had a verdict already, or are copies of one that did."""
    extracted: int
    """Samples of a file that were taken for replies."""
    generated: Generated | None
    results_file: Path

    @property
    def missing_tasks(self) -> list[str]:
        return [task.id for task in self.task_set.tasks if task.id not in self.samples_by_task]

    @property
    def ks_left_out(self) -> list[int]:
        return [k for k in self.request.ks if k > min(self.samples_by_task.values())]

    def by_tests(self, figures: Any) -> dict[str, dict[str, Any]]:
        """Metrics or intervals, nested as `{"base": {"pass@1": ...}, "plus": ...}`."""
        ks = [k for k in self.request.ks if k not in self.ks_left_out]
        return {
            tests: {f"pass@{k}": figures[metric_name(tests, k)] for k in ks}
            for tests in tests_in(self.request.judging.settings.base_only)
        }

    def scores(self) -> dict[str, Any]:
        """What the results file says beside the verdicts."""
        scores: dict[str, Any] = {
            "hash": self.task_set.md5,
            "pass_at_k": self.by_tests(self.summary.metrics),
            "intervals": self.by_tests(self.summary.annotations["intervals"]),
            "evaluation": self.evaluation.id,
        }
        if missing := self.missing_tasks:
            counts = {"tasks": len(self.samples_by_task), "of": len(self.task_set.tasks)}
            scores["subset"] = {**counts, "missing": missing}
        if self.generated:
            scores["generation"] = self.generated.document()
        return scores


def evaluate_samples(
    request: CodeRequest, venue: Venue, show_progress: Callable[[int, int], None]
) -> CodeEvaluation:
    if not request.ks or min(request.ks) < 1:
        raise InputError("--k must be whole numbers from 1 up, such as 1,10.")
    if not isinstance(request.samples, Path) and min(request.ks) > request.samples.order.samples:
        raise InputError(f"pass@{min(request.ks)} needs that many samples. Raise --n-samples.")
    if venue.is_here:
        sandbox.require(request.judging.settings.sandbox)
    task_set = open_tasks(request.dataset, venue.home)
    with open_source(request.samples, task_set, venue, request.sanitize) as source:
        inputs = [*source.paths, Path(task_set.path)]
        output = results_path(source, "eval_results.json", request.output_file, inputs)
        hidden = [str(path.absolute()) for path in (*inputs, output)]
        stored, judged = judge_source(
            venue, task_set, source, request.judging, hidden, show_progress, request.ks
        )
        assert stored.evaluation.summary
        result = CodeEvaluation(
            request=request,
            evaluation=stored.evaluation,
            summary=stored.evaluation.summary,
            task_set=task_set,
            samples_by_task={t.id: n for t, n in zip(source.tasks, source.counts, strict=True)},
            unknown_tasks=source.unknown_tasks,
            extracted=source.extracted,
            generated=source.save(),
            judged=judged,
            results_file=output,
        )
        fields = {"date": datetime.now().strftime("%Y-%m-%d %H:%M"), **result.scores()}
        with closing(venue.trials(stored)) as judged_trials:
            write_results(output, venue.home, fields, _verdicts(judged_trials, source))
    return result


def judge_source(
    venue: Venue,
    task_set: TaskSet,
    source: Source,
    judging: Judging,
    hidden: Sequence[str],
    show_progress: Callable[[int, int], None],
    ks: Sequence[int] = DEFAULT_KS,
) -> Finished:
    """`hidden` are the paths that no sample may read."""
    benchmark = code_benchmark(task_set, source.tasks, judging.settings, ks)
    options = RunOptions(
        workers=judging.workers,
        refresh=judging.refresh,
        settings=run_settings(judging.settings, hidden),
        provenance=source.provenance,
        suspected_slow=_suspected_slow(source.tasks),
        show_progress=show_progress,
    )
    return venue.evaluate(
        store_benchmark(benchmark, venue.home.artifacts), source.candidate, options
    )


def _suspected_slow(tasks: Sequence[TaskHead]) -> list[int]:
    positions = {task.id: position for position, task in enumerate(tasks)}
    costly = (
        f"{family.id_prefix}/{n}" for family in FAMILIES.values() for n in family.costly_tasks
    )
    return [positions[task_id] for task_id in costly if task_id in positions]


def _verdicts(trials: Iterator[TrialRow], source: Source) -> Iterator[TaskResults]:
    judged = (
        (from_json(answer.value or '""'), verdict_in(from_json(score.evidence)))
        for _, answer, score in trials
        if score
    )
    for task, count in zip(source.tasks, source.counts, strict=True):
        yield task, islice(judged, count)
