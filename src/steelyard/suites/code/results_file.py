"""The results file, in the format of EvalPlus, with the reason for each failure added."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from steelyard.store.files import is_stream, writable, writing
from steelyard.store.home import Home
from steelyard.store.rows import file_stem
from steelyard.suites.code.output_files import check_output
from steelyard.suites.code.sources import Source
from steelyard.suites.code.tasks import TaskHead, Tests, load_task
from steelyard.suites.code.verdict import Verdict

TaskResults = tuple[TaskHead, Iterable[tuple[str, Verdict]]]


def results_path(source: Source, ending: str, asked: Path | None, inputs: Sequence[Path]) -> Path:
    """By default beside the samples, or in the current folder if theirs is read-only."""
    if asked is None:
        samples = source.paths[0]
        name = f"{file_stem(samples.absolute())}_{ending}"
        beside = samples / ending if source.is_folder else samples.with_name(name)
        asked = beside if writable(beside) and not is_stream(samples) else Path(name)
    check_output("The results", asked, inputs)
    return asked


def write_results(
    path: Path, home: Home, fields: Mapping[str, Any], tasks: Iterable[TaskResults]
) -> None:
    """`fields` are the file's top-level entries beside `eval`, which is written as a stream."""
    with writing(path) as file:
        file.writelines(text.encode() for text in _pieces(home, fields, tasks))


def _pieces(home: Home, fields: Mapping[str, Any], tasks: Iterable[TaskResults]) -> Iterator[str]:
    load = lru_cache(maxsize=1)(load_task)
    yield json.dumps(fields)[:-1] + ', "eval": {'
    for task_number, (task, samples) in enumerate(tasks):
        yield f"{',' if task_number else ''}\n{json.dumps(task.id)}: ["
        for number, (solution, verdict) in enumerate(samples):
            row: dict[str, Any] = {"task_id": task.id, "solution": solution}
            parts: dict[Tests, Any] = {"base": verdict.base, "plus": verdict.plus}
            for tests, part in parts.items():
                failed = part.failed_tests if part else ()
                row[f"{tests}_status"] = part and part.status
                row[f"{tests}_fail_tests"] = [
                    load(home, task.digest).inputs(tests)[test] for test in failed
                ]
                if part and part.failure:
                    row[f"{tests}_failure"] = msgspec.to_builtins(part.failure)
                    row[f"{tests}_failure"].pop("site", None)
            yield f"{',' if number else ''}\n {json.dumps(row)}"
        yield "]"
    yield "}}\n"
