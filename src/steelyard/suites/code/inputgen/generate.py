"""From a task set to a file with other plus tests: the work behind `steelyard code inputgen`."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct, field, msgpack

from steelyard.engine.dispatch import LocalExecutor, results_of
from steelyard.engine.wire import Job
from steelyard.process import sandbox
from steelyard.store.home import Home
from steelyard.store.rows import read_rows
from steelyard.suites.code.inputgen.growing import GrowthSettings
from steelyard.suites.code.inputgen.model_seeds import SeedRequest, Suggestions, suggestions
from steelyard.suites.code.inputgen.working import TaskOutcome, Worker, WorkerSettings
from steelyard.suites.code.output_files import check_output, write_rows
from steelyard.suites.code.samples import Samples
from steelyard.suites.code.settings import Judging
from steelyard.suites.code.tasks import DatasetChoice, TaskSet, load_task, open_tasks


class InputgenRequest(Struct, frozen=True, kw_only=True):
    dataset: DatasetChoice
    growth: GrowthSettings = field(default_factory=GrowthSettings)
    base_only: bool = False
    """Leave the existing plus tests out."""
    seeds: SeedRequest | None = None
    reduce_by: Path | None = None
    """A file or folder of samples."""
    sanitize: bool | None = None
    judging: Judging = field(default_factory=Judging)
    output: Path | None = None


class Inputgen(Struct, frozen=True, kw_only=True):
    request: InputgenRequest
    task_set: TaskSet
    outcomes: list[TaskOutcome]
    suggested: Suggestions | None
    unknown_tasks: dict[str, int]
    output: Path


def generate_inputs(
    request: InputgenRequest, home: Home, show_progress: Callable[[int, int], None]
) -> Inputgen:
    sandbox.require(request.judging.settings.sandbox)
    task_set = open_tasks(request.dataset, home)
    inputs = [Path(task_set.path), *filter(None, [request.reduce_by])]
    output = request.output or Path(f"{task_set.name}_inputgen.jsonl")
    check_output("The new tasks", output, inputs)
    settings = WorkerSettings(
        home=str(home.folder),
        tasks_file=task_set.path,
        hidden=tuple(str(path.absolute()) for path in (*inputs, output)),
        judge=request.judging.settings,
        growth=request.growth,
        base_only=request.base_only,
    )
    with ExitStack() as stack:
        samples = suggested = None
        if request.reduce_by:
            samples = Samples(request.reduce_by, task_set, request.sanitize)
            stack.enter_context(closing(samples))
        pool = stack.enter_context(LocalExecutor(request.judging.workers))
        if request.seeds:
            suggested = stack.enter_context(suggestions(request.seeds, task_set, home))
        units = _units(task_set, suggested, samples, show_progress)
        job = Job.of(Worker, msgpack.encode(settings))
        results = results_of(pool, job, units, "A worker that was making tests")
        outcomes = [msgpack.decode(result, type=TaskOutcome) for result in results]
        write_rows(output, _rows(task_set, outcomes, home))
    return Inputgen(
        request=request,
        task_set=task_set,
        outcomes=outcomes,
        suggested=suggested,
        unknown_tasks=dict(samples.unknown) if samples else {},
        output=output,
    )


def _units(
    task_set: TaskSet,
    suggested: Suggestions | None,
    samples: Samples | None,
    show_progress: Callable[[int, int], None],
) -> Iterator[bytes]:
    counts = dict(zip(samples.tasks, samples.counts, strict=True)) if samples else {}
    solutions = samples.solutions() if samples else iter(())
    for position, task in enumerate(task_set.tasks):
        show_progress(position, len(task_set.tasks))
        seeds = suggested.by_task[position] if suggested else []
        programs = list(islice(solutions, counts.get(task, 0)))
        yield json.dumps([task.digest, seeds, programs]).encode()


def _rows(
    task_set: TaskSet, outcomes: Sequence[TaskOutcome], home: Home
) -> Iterator[dict[str, Any]]:
    """Every row as it was, but for its plus inputs."""
    for row, outcome in zip(read_rows(Path(task_set.path)), outcomes, strict=True):
        fields = {k: v for k, v in row.fields.items() if k.strip().lower() != "plus_input"}
        yield fields | {"plus_input": load_task(home, outcome.digest).plus_input}
