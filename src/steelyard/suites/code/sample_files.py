"""Reads the samples in a file or a folder, one at a time."""

from collections.abc import Callable, Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.errors import InputError
from steelyard.core.wording import listed, printable, shortened
from steelyard.store.rows import Row, read_rows
from steelyard.suites.code.settings import MAX_SAMPLE_CHARACTERS
from steelyard.suites.code.tasks import TaskHead, id_text

_TEXT_FIELDS = ["solution", "completion"]
_MAX_FILE_BYTES = 4 * MAX_SAMPLE_CHARACTERS


class Sample(NamedTuple):
    place: str
    """A file and a line or, in a folder, the program's path."""
    task_id: str
    text: str
    continues_prompt: bool
    fields: dict[str, Any]
    """The whole row. A program in a folder has none."""
    text_field: str

    @property
    def shown_id(self) -> str:
        return printable(shortened(self.task_id, 80))


def read_samples(
    path: Path, find_task: Callable[[str], TaskHead | None]
) -> Iterator[tuple[Sample, TaskHead | None]]:
    """Each sample with its task, if it has one, in the order of the file."""
    for sample in _folder_samples(path) if path.is_dir() else map(_sample, read_rows(path)):
        try:
            task = find_task(sample.task_id)
        except InputError as error:
            raise InputError(f"{sample.place}: {error}") from None
        if task:
            check_size(sample.text, sample.place)
        yield sample, task


def no_samples(path: Path) -> InputError:
    layout = " Its folders must be like HumanEval_0/0.py." if path.is_dir() else ""
    return InputError(f"{path} holds no samples.{layout}")


def check_size(text: str, place: str) -> None:
    if len(text) > MAX_SAMPLE_CHARACTERS:
        raise _too_long(place)


def _too_long(place: str) -> InputError:
    return InputError(
        f"{place}: the sample is over the limit of {MAX_SAMPLE_CHARACTERS:,} characters. "
        "Shorten it, or make it empty to count it as failed."
    )


def _sample(row: Row) -> Sample:
    task_id = id_text(row.get("task_id"))
    if not task_id:
        raise row.error("the row has no `task_id`. Give one, such as HumanEval/0.")
    names = [name for name in _TEXT_FIELDS if name in row.fields] or _TEXT_FIELDS
    present = {name: value for name in names if (value := row.get(name, ...)) is not ...}
    if not present:
        found = listed([printable(shortened(name, 40)) for name in row.fields])
        raise row.error(f"the row has no `solution` or `completion`, only {found}. Add one.")
    # A table that mixes both kinds of row is exported with null, or NaN, in the other column.
    given = ((name, text) for name, text in present.items() if text is not None and text == text)
    name, text = next(given, ("solution", ""))
    if not isinstance(text, str):
        raise row.error(f"`{name}` must be text or null. Give each sample a row of its own.")
    text = text.removeprefix("\ufeff")  # of the file that the program was read from
    return Sample(
        row.place, task_id, text, name == "completion" and bool(text.strip()), row.fields, name
    )


def _folder_samples(folder: Path) -> Iterator[Sample]:
    try:
        for task in sorted(folder.iterdir()):
            if task.is_dir() and not task.name.startswith("."):
                files = [path for path in task.iterdir() if _is_program(path)]
                for path in sorted(files, key=lambda path: (len(path.stem), path.stem)):
                    yield Sample(str(path), task.name, _program_text(path), False, {}, "solution")
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _is_program(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not path.name.startswith((".", "__")) and path.is_file()


def _program_text(path: Path) -> str:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise _too_long(str(path))
    try:
        return decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
