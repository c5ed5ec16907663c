"""Where a command's samples come from: a file, or a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import IncompleteError
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded
from steelyard.engine.venue import Venue
from steelyard.store.rows import file_stem
from steelyard.suites.code.generation import Generated, Generation, GenerationRequest
from steelyard.suites.code.samples import Samples
from steelyard.suites.code.tasks import TaskHead, TaskSet


class Source(Struct, frozen=True, kw_only=True):
    paths: Sequence[Path]
    """Where the samples are, or will be. A model's replies as they came are second."""
    is_folder: bool
    tasks: Sequence[TaskHead]
    counts: list[int]
    candidate: Recorded
    provenance: Mapping[str, Any]
    unknown_tasks: dict[str, int] = {}
    extracted: int = 0
    save: Callable[[], Generated | None] = lambda: None
    """To be called once the evaluation is complete."""


@contextmanager
def open_source(
    given: Path | GenerationRequest,
    task_set: TaskSet,
    venue: Venue,
    sanitize: bool | None,
    most: int | None = None,
) -> Iterator[Source]:
    """A model's run is finished only when the block succeeds, so write every result within it.

    Of a file, only each task's first `most` samples are read.
    """
    facts = {"dataset": {"release": task_set.release, "md5": task_set.md5}}
    try:
        if isinstance(given, Path):
            with closing(Samples(given, task_set, sanitize, most)) as samples:
                yield _with_gaps(_from_file(given, samples, facts), task_set, "no sample")
        else:
            generation = Generation(given, task_set, venue.database, sanitize is not False)
            with generation.running():
                yield _with_gaps(_from_model(generation, facts), task_set, "not asked for")
    except IncompleteError as error:  # resuming it by its id would write no files
        way_on = "The same command finishes the rest."
        raise IncompleteError(error.cause, error.evaluation_id, way_on) from None


def _with_gaps(source: Source, task_set: TaskSet, reason: str) -> Source:
    present = {task.id for task in source.tasks}
    not_run = {task.id: reason for task in task_set.tasks if task.id not in present}
    not_run |= dict.fromkeys(source.unknown_tasks, f"not in {task_set.name}")
    return replace(source, provenance={**source.provenance, "not_run": not_run})


def _from_file(path: Path, samples: Samples, facts: Mapping[str, Any]) -> Source:
    name = name_from(file_stem(path.absolute()))
    return Source(
        paths=[path],
        is_folder=path.is_dir(),
        tasks=samples.tasks,
        counts=samples.counts,
        candidate=Recorded(name, samples.digest(), samples.counts, samples.answers),
        provenance={**facts, "extracted": samples.extracted},
        unknown_tasks=dict(samples.unknown),
        extracted=samples.extracted,
    )


def _from_model(generation: Generation, facts: Mapping[str, Any]) -> Source:
    return Source(
        paths=[generation.files.samples, generation.files.raw],
        is_folder=not generation.files.as_jsonl,
        tasks=generation.tasks,
        counts=generation.counts,
        candidate=generation.recorded(),
        provenance={**facts, "generation": generation.settings},
        save=generation.save,
    )
