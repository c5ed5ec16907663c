"""Datasets in EvalPerf's format: a heavy input and reference solutions for each task."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.store.rows import Row, check_nesting, file_stem, opened, read_rows
from steelyard.store.tables import read_parquet
from steelyard.suites.code.efficiency.published import NAME, published_files
from steelyard.suites.code.tasks import check_length, id_text

MAX_REFERENCES = 1000

_INDEX_FORMAT = 1


class HeavyTask(Struct, frozen=True):
    task_id: str
    entry_point: str
    input_digest: str
    """Of the artifact that holds the argument list, as JSON."""
    references: list[str]
    """Slowest first."""
    scores: list[float]


class HeavyTasks(Struct, frozen=True):
    name: str
    paths: list[str]
    digest: str
    tasks: list[HeavyTask]


def open_heavy_tasks(dataset: str, home: Home) -> HeavyTasks:
    """`dataset` is `evalperf`, for the published one, or a JSONL, JSON or Parquet file."""
    if (path := Path(os.path.expanduser(dataset))).is_file():
        name, paths = file_stem(path), [path]
    elif dataset.lower() == NAME:
        name, paths = NAME, published_files(home)
    else:
        raise InputError(
            f"The dataset {dataset!r} is not {NAME} or a file in its format. Check its path."
        )
    digest = digest_json(list(map(_checksum, paths)))
    decode = msgspec.json.Decoder(list[HeavyTask]).decode
    # The inputs are large, so they are parsed and checked only once.
    index = home.cache.get_or_compute(
        digest_json("heavy tasks", _INDEX_FORMAT, digest),
        lambda: msgspec.json.encode(_stored(paths, home)),
        lambda found: all(home.artifacts.path(t.input_digest).exists() for t in decode(found)),
    )
    return HeavyTasks(name, [str(path.absolute()) for path in paths], digest, decode(index))


def _checksum(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _rows(path: Path) -> Iterator[Row]:
    with opened(path) as file:
        is_parquet = file.read(4) == b"PAR1"
    return read_parquet(path) if is_parquet else read_rows(path)


def _stored(paths: Sequence[Path], home: Home) -> list[HeavyTask]:
    tasks: dict[str, HeavyTask] = {}
    for path in paths:
        for row in _rows(path):
            task = _task(row, home)
            if tasks.setdefault(task.task_id, task) is not task:
                raise row.error(f"{task.task_id} is there twice. Keep one row for each task.")
    if not tasks:
        raise InputError(f"{paths[0]} holds no tasks.")
    return list(tasks.values())


def _task(row: Row, home: Home) -> HeavyTask:
    task_id, entry_point = id_text(row.get("task_id")), row.get("entry_point")
    if row.get("pe_input") is None and row.get("base_input") is not None:
        raise row.error("these are tasks with tests, not heavy inputs. Give the file as --tasks.")
    if not task_id or not task_id.isprintable() or not isinstance(entry_point, str):
        raise row.error("a task needs a `task_id` and an `entry_point`, as text.")
    references, scores = _listed(row, "reference", str), _listed(row, "scores", float)
    if not 0 < len(references) <= MAX_REFERENCES or len(scores) != len(references):
        raise row.error(
            f"there are {len(references):,} references and {len(scores):,} scores. "
            f"Give 1 to {MAX_REFERENCES:,} references, and a score for each."
        )
    check_length(row, "reference", max(references, key=len))
    if scores != sorted(scores) or not all(0 <= each <= 100 + 1e-6 for each in scores):
        raise row.error(
            "`scores` must be percentages that rise, as the slowest reference is first."
        )
    if len(scores) > 1 and math.isclose(scores[-1], 1):
        raise row.error("`scores` end at 1. Give percentages, which end at 100.")
    inputs = _parsed(row, "pe_input")
    if type(inputs) is not list or len(inputs) != 1 or type(inputs[0]) is not list:
        raise row.error("`pe_input` must hold a list with one argument list, such as [[1, 2]].")
    check_nesting(row, inputs)
    digest = home.artifacts.put(json.dumps(inputs[0], separators=(",", ":")).encode())
    return HeavyTask(task_id, entry_point.strip(), digest, references, scores)


def _listed(row: Row, name: str, kind: type) -> list[Any]:
    try:
        found: list[Any] = msgspec.convert(_parsed(row, name), list[kind], strict=False)  # type: ignore[valid-type]
        msgspec.json.encode(found)
    except (msgspec.ValidationError, UnicodeError):
        members = "programs" if kind is str else "numbers"
        raise row.error(f"a task needs `{name}`, as a list of {members}.") from None
    return found


def _parsed(row: Row, name: str) -> Any:
    value = row.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (json.JSONDecodeError, RecursionError) as error:
        raise row.error(f"`{name}` is text that cannot be read as JSON ({error}).") from None
    except ValueError:
        raise row.error(f"a number in `{name}` has more than 4,300 digits, the limit.") from None
