"""Programming tasks, read from a file in the format of EvalPlus and kept by digest."""

import hashlib
import json
import math
import os
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.wording import shortened
from steelyard.store.home import Home
from steelyard.store.rows import Row, check_nesting, file_stem, opened, read_rows
from steelyard.suites.code import releases
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.settings import MAX_SAMPLE_CHARACTERS

Tests = Literal["base", "plus"]

_INDEX_FORMAT = 2
_OPTIONAL_FIELDS = ("plus_input", "contract", "atol")


class DatasetChoice(NamedTuple):
    dataset: str
    """`humaneval`, `mbpp`, or the path of a file of tasks."""
    mini: bool = False
    noextreme: bool = False
    version: str = "default"

    @property
    def names_a_release(self) -> bool:
        return self.mini or self.noextreme or self.version != "default"


class Task(Struct, frozen=True):
    task_id: str
    prompt: str
    entry_point: str
    canonical_solution: str
    contract: str
    atol: float
    base_input: list[list[Any]]
    plus_input: list[list[Any]]

    def inputs(self, tests: Tests) -> list[list[Any]]:
        return self.base_input if tests == "base" else self.plus_input


class TaskHead(Struct, frozen=True):
    """What is needed of a task to plan a run. Its tests stay in the store."""

    id: str
    prompt: str
    entry_point: str
    digest: str


class TaskSet(Struct, frozen=True, dict=True):
    name: str
    path: str
    md5: str
    """Of the uncompressed file, as EvalPlus reports it."""
    release: str | None
    """The published file that this one is, if any."""
    tasks: list[TaskHead]
    note: str | None = None
    """Says so if this is not the file that was asked for."""

    def find(self, task_id: object) -> TaskHead | None:
        """The task that `Mbpp/2`, `MBPP/2`, `Mbpp_2`, `"2"` or `2` means."""
        text = id_text(task_id)
        if text is None:
            return None
        if text in self._by_id:
            return self._by_id[text]
        matches = self._by_spelling.get(spelling(text), [])
        if len(matches) > 1:
            raise InputError(
                f"the id {text!r} could mean {matches[0].id} or {matches[1].id}. Write it in full."
            )
        return matches[0] if matches else None

    @cached_property
    def _by_id(self) -> dict[str, TaskHead]:
        return {task.id: task for task in self.tasks}

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, int | None], list[TaskHead]]:
        found: dict[tuple[str, int | None], list[TaskHead]] = {}
        for task in self.tasks:
            prefix, number = spelling(task.id)
            found.setdefault((prefix, number), []).append(task)
            if prefix and number is not None:
                found.setdefault(("", number), []).append(task)
        return found


def id_text(task_id: object) -> str | None:
    if isinstance(task_id, float) and task_id.is_integer():  # as pandas saves a column of numbers
        task_id = int(task_id)
    usable = isinstance(task_id, str | Integral) and not isinstance(task_id, bool)
    return str(task_id).strip() if usable else None


def spelling(task_id: str) -> tuple[str, int | None]:
    """An id's name and number, without case or separators."""
    name = task_id.rstrip("0123456789")
    digits = task_id[len(name) :]
    if not 0 < len(digits) < 19:
        name, digits = task_id, ""
    return name.casefold().replace("_", "/").rstrip("/- "), int(digits) if digits else None


def open_tasks(choice: DatasetChoice, home: Home) -> TaskSet:
    dataset, mini, noextreme, version = choice
    name = dataset.lower().removesuffix("+").removesuffix("plus")
    if family := FAMILIES.get(name):
        release = releases.choose_release(family, mini=mini, noextreme=noextreme, version=version)
        override = os.environ.get(family.override_variable)
        if not override:
            return _read(releases.downloaded(release, home), name, home)
        if not (path := Path(os.path.expanduser(override))).is_file():
            raise InputError(f"{family.override_variable} names {override}, which is not a file.")
        task_set = _read(path, name, home)
        if choice.names_a_release and task_set.release != release.name:
            note = (
                f"{family.override_variable} is set, so {path} is used in place of {release.name}."
            )
            return replace(task_set, note=note)
        return task_set
    path = Path(os.path.expanduser(dataset))
    if not path.is_file():
        raise InputError(
            f"The dataset {dataset!r} is not humaneval, mbpp or a file of tasks. "
            "Check the name or path."
        )
    if choice.names_a_release:
        raise InputError(
            "--mini, --noextreme and --version choose among the published datasets. "
            f"Leave them out to use {path}."
        )
    return _read(path, file_stem(path), home)


def store_task(home: Home, task: Task) -> TaskHead:
    digest = home.artifacts.put(json.dumps(astuple(task), separators=(",", ":")).encode())
    return TaskHead(task.task_id, task.prompt, task.entry_point, digest)


def load_task(home: Home, digest: str) -> Task:
    return Task(*json.loads(home.artifacts.get(digest)))


def _read(path: Path, name: str, home: Home) -> TaskSet:
    """Parsing every input takes longer than judging an unchanged file, so the index is cached."""
    with opened(path) as file:
        checksum, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
        while block := file.read(1 << 20):
            checksum.update(block)
            md5.update(block)

    def heads(content: bytes) -> list[TaskHead]:
        return [TaskHead(*fields) for fields in json.loads(content)]

    index = home.cache.get_or_compute(
        digest_json("tasks", _INDEX_FORMAT, checksum.hexdigest()),
        lambda: json.dumps(list(map(astuple, _store(path, home)))).encode(),
        lambda content: all(home.artifacts.path(task.digest).exists() for task in heads(content)),
    )
    release = releases.release_name(checksum.hexdigest())
    return TaskSet(name, str(path.absolute()), md5.hexdigest(), release, heads(index))


def _store(path: Path, home: Home) -> list[TaskHead]:
    heads: dict[str, TaskHead] = {}
    for row in read_rows(path):
        task = _task(row)
        if task.task_id in heads:
            raise row.error(f"{task.task_id} is there twice. Give each task an id of its own.")
        heads[task.task_id] = store_task(home, task)
    if not heads:
        raise InputError(f"{path} holds no tasks.")
    return list(heads.values())


def check_length(row: Row, name: str, code: str) -> None:
    if len(code) > MAX_SAMPLE_CHARACTERS:
        limit = f"{MAX_SAMPLE_CHARACTERS:,} characters"
        raise row.error(f"`{name}` is over the limit of {limit} for a program. Shorten it.")


def _task(row: Row) -> Task:
    def text(name: str, default: str | None = None) -> str:
        value = row.get(name)
        value = default if value is None else value
        if not isinstance(value, str):
            raise row.error(f"a task needs `{name}`, as text.")
        check_length(row, name, value)
        return value.removeprefix("\ufeff")

    _refuse_misspelt_fields(row)
    task_id = id_text(row.get("task_id"))
    if not task_id or not task_id.isprintable():
        raise row.error("a task needs a `task_id`, as a line of text or a whole number.")
    entry_point = text("entry_point").strip()
    if not entry_point.isidentifier():
        raise row.error(
            f"`entry_point` must be a function's name, not {shortened(entry_point, 40)!r}."
        )
    solution = text("canonical_solution")
    base, plus = _inputs(row, "base_input"), _inputs(row, "plus_input")
    if not base:
        raise row.error(f"{task_id} has no tests. Put at least one argument list in `base_input`.")
    return Task(
        task_id, text("prompt"), entry_point, solution, text("contract", ""), _atol(row), base, plus
    )


def _refuse_misspelt_fields(row: Row) -> None:
    """An optional field that went unread would change scores without a word."""
    given = [key.strip().lower() for key in row.fields]
    for name in _OPTIONAL_FIELDS:
        if name not in given and (alike := get_close_matches(name, given, 1, cutoff=0.85)):
            raise row.error(f"there is no field {alike[0]!r}. Call it `{name}`, or remove it.")


def _inputs(row: Row, name: str) -> list[list[Any]]:
    inputs = row.get(name) or []
    if type(inputs) is not list or not all(type(arguments) is list for arguments in inputs):
        raise row.error(f"`{name}` must be a list of argument lists, such as [[1, 2], [3, 4]].")
    check_nesting(row, inputs)
    return inputs


def _atol(row: Row) -> float:
    try:
        atol = float(row.get("atol") or 0)
    except (TypeError, ValueError, OverflowError):
        atol = math.nan
    if not 0 <= atol < math.inf:
        raise row.error("`atol` must be a number, 0 or above.")
    return atol
