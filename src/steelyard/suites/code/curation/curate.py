"""Builds a dataset from solutions: the work behind `steelyard code curate`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import Struct

from steelyard.core.digests import digest_json
from steelyard.core.errors import IncompleteError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.evaluating import evaluate
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.process import sandbox
from steelyard.process.meter import Meter
from steelyard.store import trials
from steelyard.store.database import Database
from steelyard.store.home import Home
from steelyard.suites.code.benchmark import run_settings
from steelyard.suites.code.curation.benchmark import curation_benchmark
from steelyard.suites.code.curation.dataset_file import (
    check_dataset_path,
    dataset_row,
    write_dataset,
)
from steelyard.suites.code.curation.generators import generator_problems, read_generators
from steelyard.suites.code.curation.measuring import Measurement
from steelyard.suites.code.curation.selection import Criteria, Dropped, Reference, select, too_few
from steelyard.suites.code.curation.solutions import Solution, gathering, passing_solutions
from steelyard.suites.code.curation.trial_inputs import Bounds
from steelyard.suites.code.generation import Generated, Generation, GenerationRequest
from steelyard.suites.code.settings import Judging
from steelyard.suites.code.task_finder import TaskFinder
from steelyard.suites.code.tasks import TaskHead, TaskSet

Progress = Callable[[int, int], None]

_LIGHT_REASONS = "too_light", "too_few_clusters"
"""Those that a heavier input might cure."""


class CurationRequest(Struct, frozen=True, kw_only=True):
    samples: Sequence[Path]
    tasks: str | None = None
    generators: Path | GenerationRequest | None = None
    sanitize: bool | None = None
    criteria: Criteria
    bounds: Bounds
    seed: int = 0
    judging: Judging
    meter: Meter
    output_file: Path


class Curation(Struct, frozen=True, kw_only=True):
    request: CurationRequest
    kept: dict[str, list[Reference]]
    dropped: dict[str, Dropped]
    measurements: dict[str, Measurement]
    measured_now: int
    """Tasks whose input and counts were not known from an earlier run."""
    unknown_tasks: dict[str, int]
    unused_generators: list[str]
    """The ids in --generators that name no task with solutions."""
    notes: list[str]
    generated: Generated | None


def problems_to_estimate(request: CurationRequest, home: Home) -> TaskSet:
    """Nothing is judged, so this has every task with enough solutions, right or wrong."""
    with gathering(request.samples, TaskFinder(request.tasks, home, noextreme=True)) as gathered:
        least = request.criteria.min_solutions
        tasks = [task for task in gathered.task_set.tasks if gathered.counts[task.id] >= least]
    return generator_problems(tasks, home)


def curate(request: CurationRequest, home: Home, show_progress: Progress) -> Curation:
    """Writes no file if no task is kept."""
    sandbox.require(request.judging.settings.sandbox)
    finder, given = TaskFinder(request.tasks, home, noextreme=True), request.generators
    with Venue(home) as venue, ExitStack() as stack:
        database = venue.database
        gathered = stack.enter_context(gathering(request.samples, finder))
        inputs = [*request.samples, *(Path(each.path) for each in finder.opened.values())]
        generators: dict[str, list[str]] = {}
        unused: list[str] = []
        generated = None
        if isinstance(given, Path):
            generators, unused = read_generators(given, gathered.task_set)
            inputs.append(given)
        check_dataset_path(request.output_file, inputs)
        hidden = [str(path.absolute()) for path in (*inputs, request.output_file)]
        solutions = passing_solutions(
            venue, gathered, request.sanitize, request.judging, hidden, show_progress
        )
        outcomes: dict[str, list[Reference] | Dropped | None] = {
            task_id: too_few(sum(each.copies for each in found), "correct", request.criteria)
            for task_id, found in solutions.items()
        }
        tasks = [task for task in gathered.task_set.tasks if not outcomes[task.id]]
        if tasks and isinstance(given, GenerationRequest):
            problems = generator_problems(tasks, home)
            generation = Generation(given, problems, database, sanitize=True)
            check_dataset_path(
                request.output_file, [generation.files.samples, generation.files.raw]
            )
            # The model's run stays open, so that an interrupted curation gets the same replies.
            stack.enter_context(generation.running())
            generation.fetch(show_progress)
            generated = generation.save()
            generators, _ = read_generators(generated.saved.samples, problems)
        measurements, measured_now = _measure(
            database, request, tasks, solutions, generators, hidden, show_progress
        )
        outcomes |= {name: _outcome(each, request.criteria) for name, each in measurements.items()}
        kept = {name: each for name, each in outcomes.items() if isinstance(each, list)}
        rows = (
            dataset_row(task, home.artifacts.get(heavy.digest), kept[task.id])
            for task in tasks
            if task.id in kept and (heavy := measurements[task.id].input)
        )
        if kept:
            write_dataset(request.output_file, rows)
    return Curation(
        request=request,
        kept=kept,
        dropped={name: each for name, each in outcomes.items() if isinstance(each, Dropped)},
        measurements=measurements,
        measured_now=measured_now,
        unknown_tasks=dict(gathered.unknown_tasks),
        unused_generators=unused,
        notes=finder.notes,
        generated=generated,
    )


def _outcome(measurement: Measurement, criteria: Criteria) -> list[Reference] | Dropped:
    if measurement.input is None:
        return Dropped("no_input", measurement.why_none)
    outcome, heavy = select(measurement.solutions, criteria), measurement.input
    if isinstance(outcome, Dropped) and outcome.reason in _LIGHT_REASONS and heavy.no_larger:
        return Dropped(outcome.reason, f"{outcome.detail}; {heavy.no_larger}")
    return outcome


def _measure(
    database: Database,
    request: CurationRequest,
    tasks: Sequence[TaskHead],
    solutions: Mapping[str, list[Solution]],
    generators: Mapping[str, list[str]],
    hidden: Sequence[str],
    show_progress: Progress,
) -> tuple[dict[str, Measurement], int]:
    if not tasks:
        return {}, 0
    judging = request.judging
    benchmark = curation_benchmark(
        tasks, generators, request.bounds, request.seed, judging.settings, request.meter
    )
    answers = [to_json(solutions[task.id]) for task in tasks]
    candidate = Recorded(
        "correct-solutions", digest_json(answers), 1, lambda: enumerate(map(Answer, answers))
    )
    options = RunOptions(
        workers=judging.workers,
        refresh=judging.refresh,
        settings=run_settings(judging.settings, hidden),
        show_progress=show_progress,
    )
    try:
        stored, computed = evaluate(
            database, store_benchmark(benchmark, database.home.artifacts), candidate, options
        )
    except IncompleteError as error:  # resuming it by its id would write no dataset
        way_on = "The same command finishes the rest."
        raise IncompleteError(error.cause, error.evaluation_id, way_on) from None
    with database.reading() as connection:
        scores = [score for _, _, score in trials.all_trials(connection, stored.key) if score]
    found = (msgspec.convert(from_json(score.evidence), Measurement) for score in scores)
    return {task.id: each for task, each in zip(tasks, found, strict=True)}, computed
