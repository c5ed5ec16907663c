"""From a task set to a file with other plus tests: the work behind `steelyard code inputgen`."""

import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from msgspec import Struct, field, msgpack

from steelyard.core.errors import InputError
from steelyard.engine.dispatch import LocalExecutor, results_of
from steelyard.engine.wire import Job
from steelyard.process import sandbox
from steelyard.store.files import writable, writing
from steelyard.store.home import Home
from steelyard.store.rows import read_rows
from steelyard.suites.code.inputgen.growing import GrowthSettings
from steelyard.suites.code.inputgen.model_seeds import SeedRequest, Suggestions, suggestions
from steelyard.suites.code.inputgen.working import TaskOutcome, Worker, WorkerSettings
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
    output = _checked_output(request.output or Path(f"{task_set.name}_inputgen.jsonl"), inputs)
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
        _write(output, task_set, outcomes, home)
    return Inputgen(
        request=request,
        task_set=task_set,
        outcomes=outcomes,
        suggested=suggested,
        unknown_tasks=dict(samples.unknown) if samples else {},
        output=output,
    )


def _checked_output(output: Path, inputs: Sequence[Path]) -> Path:
    for path in inputs:
        if output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"The new tasks would overwrite {path}. Give another --output.")
    if not writable(output):
        raise InputError(f"The new tasks cannot be written to {output}. Give another --output.")
    return output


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


def _write(output: Path, task_set: TaskSet, outcomes: Sequence[TaskOutcome], home: Home) -> None:
    """Every row as it was, but for its plus inputs."""
    with writing(output) as file, ExitStack() as stack:
        write: Callable[[bytes], int] = file.write
        if output.suffix.lower() == ".gz":
            write = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0)).write
        for row, outcome in zip(read_rows(Path(task_set.path)), outcomes, strict=True):
            fields = {k: v for k, v in row.fields.items() if k.strip().lower() != "plus_input"}
            fields["plus_input"] = load_task(home, outcome.digest).plus_input
            # A table's other columns may hold what JSON cannot, such as dates.
            write(json.dumps(fields, default=str).encode() + b"\n")
