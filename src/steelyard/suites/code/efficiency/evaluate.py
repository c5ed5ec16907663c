"""Scores samples' efficiency: the work behind `steelyard code perf`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.wording import listed
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.process.meter import Meter
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home
from steelyard.suites.code.benchmark import run_settings
from steelyard.suites.code.efficiency.benchmark import Rule, instruments, perf_benchmark
from steelyard.suites.code.efficiency.dataset import HeavyTask, HeavyTasks, open_heavy_tasks
from steelyard.suites.code.efficiency.results_files import (
    TaskResult,
    results_paths,
    task_results,
    write_results,
)
from steelyard.suites.code.evaluate import judge_source
from steelyard.suites.code.generation import Generated, GenerationRequest
from steelyard.suites.code.settings import Judging
from steelyard.suites.code.sources import Source, open_source
from steelyard.suites.code.task_finder import TaskFinder
from steelyard.suites.code.tasks import TaskHead, TaskSet


class PerfTasks(Struct, frozen=True):
    heavy: HeavyTasks
    pairs: list[tuple[TaskHead, HeavyTask]]
    task_set: TaskSet
    """The tests of those tasks."""
    hidden: list[str]
    without_tests: list[str]
    notes: list[str]


class PerfRequest(Struct, frozen=True, kw_only=True):
    dataset: str
    tasks: str | None = None
    samples: Path | GenerationRequest
    n_samples: int = 100
    """Only a task's first that many are read."""
    temperature: float | None = None
    """For the record."""
    sanitize: bool | None = None
    rule: Rule
    judging: Judging
    meter: str = "auto"
    output_file: Path | None = None


class PerfEvaluation(Struct, frozen=True, kw_only=True):
    request: PerfRequest
    evaluation: Evaluation
    tasks: PerfTasks
    meter: Meter
    results: Sequence[TaskResult]
    unknown_tasks: dict[str, int]
    extracted: int
    generated: Generated | None
    files: tuple[Path, Path]


def open_perf_tasks(dataset: str, tasks: str | None, home: Home) -> PerfTasks:
    heavy, finder = open_heavy_tasks(dataset, home), TaskFinder(tasks, home, noextreme=True)
    pairs, without_tests = [], []
    for each in heavy.tasks:
        if (task := finder.find(each.task_id)) is None:
            without_tests.append(each.task_id)
        elif task.entry_point != each.entry_point:
            raise InputError(
                f"{each.task_id} calls {each.entry_point} in {heavy.name}, but {task.entry_point} "
                "in its tests. Give the --tasks that the dataset was made from."
            )
        else:
            pairs.append((task, each))
    if not pairs:
        raise InputError(
            f"There are no tests for any task of {heavy.name} ({listed(without_tests, 3)}). "
            "Give the file of tasks that it was made from, as --tasks."
        )
    task_set = TaskSet(heavy.name, heavy.paths[0], heavy.digest, None, [task for task, _ in pairs])
    hidden = [*heavy.paths, *(each.path for each in finder.opened.values())]
    return PerfTasks(heavy, pairs, task_set, hidden, without_tests, finder.notes)


def evaluate_efficiency(
    request: PerfRequest, venue: Venue, show_progress: Callable[[int, int], None]
) -> PerfEvaluation:
    """Correctness is an evaluation of its own, whose answers and verdicts this one takes."""
    judging, settings = request.judging, request.judging.settings
    (meter, interpreter), _ = venue.on_a_worker(instruments, (request.meter, settings.sandbox), {})
    tasks = open_perf_tasks(request.dataset, request.tasks, venue.home)
    with open_source(
        request.samples, tasks.task_set, venue, request.sanitize, request.n_samples
    ) as source:
        inputs = [*source.paths, *map(Path, tasks.hidden)]
        files = results_paths(source, request.output_file, inputs)
        hidden = [str(path.absolute()) for path in (*inputs, *files)]
        judged, _ = judge_source(venue, tasks.task_set, source, judging, hidden, show_progress)
        benchmark = perf_benchmark(
            tasks.heavy.name, tasks.pairs, request.rule, settings, meter, interpreter
        )
        not_run = dict.fromkeys(tasks.without_tests, "no tests") | source.provenance["not_run"]
        stored, _ = venue.evaluate(
            store_benchmark(benchmark, venue.home.artifacts),
            _with_verdicts(venue, judged, source, tasks),
            RunOptions(
                workers=judging.workers,
                settings={**run_settings(settings, hidden), "lazy": request.rule.lazy},
                provenance={
                    **source.provenance,
                    "not_run": not_run,
                    "verdicts_from": judged.evaluation.id,
                },
                show_progress=show_progress,
            ),
        )
        result = PerfEvaluation(
            request=request,
            evaluation=stored.evaluation,
            tasks=tasks,
            meter=meter,
            results=task_results(venue, stored, tasks.pairs),
            unknown_tasks=source.unknown_tasks,
            extracted=source.extracted,
            generated=source.save(),
            files=files,
        )
        config = {
            "n_samples": request.n_samples,
            "temperature": request.temperature,
            "min_correct": request.rule.min_correct,
            "max_profile": min(request.rule.max_profile, request.n_samples),
        }
        write_results(files, config, stored.evaluation, result.results)
    return result


def _with_verdicts(venue: Venue, judged: Stored, source: Source, tasks: PerfTasks) -> Recorded:
    """A task without samples gets one empty answer, so that every run has the same benchmark."""
    counts = {task.id: count for task, count in zip(source.tasks, source.counts, strict=True)}

    def answers() -> Iterator[Answer]:
        with closing(venue.trials(judged)) as waiting:
            for task, _ in tasks.pairs:
                if task.id not in counts:
                    yield Answer("null")
                for _, answer, score in islice(waiting, counts.get(task.id, 0)):
                    assert score
                    given = {
                        "solution": from_json(answer.value or '""'),
                        "passed": score.outcome == "passed",
                    }
                    yield replace(answer, value=to_json(given))

    repeats = [counts.get(task.id, 1) for task, _ in tasks.pairs]
    name, digest = source.candidate.name, source.candidate.digest
    return Recorded(name, digest, repeats, lambda: enumerate(answers()), origin=judged)
