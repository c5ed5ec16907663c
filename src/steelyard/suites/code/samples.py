"""Reads a file or folder of samples and sorts them by task."""

import hashlib
import os
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import listed, printable, shortened
from steelyard.store.rows import Row, read_rows
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.settings import MAX_SAMPLE_CHARACTERS
from steelyard.suites.code.tasks import TaskHead, TaskSet, id_text, spelling

_TEXT_FIELDS = ["solution", "completion"]
_MAX_FILE_BYTES = 4 * MAX_SAMPLE_CHARACTERS


class _Sample(NamedTuple):
    place: str
    task_id: str
    text: str
    continues_prompt: bool


class Samples:
    """Every sample is checked on reading. Their text waits in a temporary file, not in memory."""

    def __init__(self, path: Path, tasks: TaskSet) -> None:
        self.unknown: Counter[str] = Counter()
        """Rows for tasks that the dataset lacks, by id."""
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._places: dict[str, array[int]] = {}
        try:
            self._read(path, tasks)
        except BaseException:
            self.close()
            raise
        self.tasks = [task for task in tasks.tasks if task.id in self._places]
        """Those that have a sample, in the dataset's order."""
        self.counts = [len(self._places[task.id]) // 2 for task in self.tasks]

    def solutions(self) -> Iterator[str]:
        """Whole programs, task by task, each task's in the order of the file."""
        return (text.decode(errors="surrogatepass") for text in self._encoded())

    def answers(self) -> Iterator[tuple[int, Answer]]:
        return enumerate(map(Answer, map(to_json, self.solutions())))

    def digest(self) -> str:
        digest = hashlib.sha256(repr(([task.id for task in self.tasks], self.counts)).encode())
        for text in self._encoded():
            digest.update(len(text).to_bytes(8) + text)
        return digest.hexdigest()

    def close(self) -> None:
        self._spool.close()

    def _encoded(self) -> Iterator[bytes]:
        for task in self.tasks:
            places = self._places[task.id]
            for start, size in zip(places[::2], places[1::2], strict=True):
                yield os.pread(self._spool.fileno(), size, start)

    def _read(self, path: Path, tasks: TaskSet) -> None:
        for sample in _folder_samples(path) if path.is_dir() else map(_sample, read_rows(path)):
            try:
                if task := tasks.find(sample.task_id):
                    self._keep(task, sample)
                else:
                    self.unknown[printable(shortened(sample.task_id, 80))] += 1
            except InputError as error:
                raise InputError(f"{sample.place}: {error}") from None
        self._spool.flush()
        if not self._places:
            raise _nothing_matches(path, tasks, list(self.unknown))

    def _keep(self, task: TaskHead, sample: _Sample) -> None:
        check_size(sample.text)
        whole = task.prompt + sample.text if sample.continues_prompt else sample.text
        encoded = whole.encode(errors="surrogatepass")
        self._places.setdefault(task.id, array("Q")).extend((self._spool.tell(), len(encoded)))
        self._spool.write(encoded)


def check_size(text: str) -> None:
    if len(text) > MAX_SAMPLE_CHARACTERS:
        raise InputError(
            f"the sample is over the limit of {MAX_SAMPLE_CHARACTERS:,} characters. "
            "Shorten it, or make it empty to count it as failed."
        )


def _sample(row: Row) -> _Sample:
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
    return _Sample(row.place, task_id, text, name == "completion" and bool(text.strip()))


def _folder_samples(folder: Path) -> Iterator[_Sample]:
    try:
        for task in sorted(folder.iterdir()):
            if task.is_dir() and not task.name.startswith("."):
                files = [path for path in task.iterdir() if _is_program(path)]
                for path in sorted(files, key=lambda path: (len(path.stem), path.stem)):
                    yield _Sample(str(path), task.name, _program_text(path), False)
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _is_program(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not path.name.startswith(".") and path.is_file()


def _program_text(path: Path) -> str:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_SAMPLE_CHARACTERS:,} characters.")
    try:
        return decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def _nothing_matches(path: Path, tasks: TaskSet, unknown: list[str]) -> InputError:
    if not unknown:
        layout = " Its folders must be like HumanEval_0/0.py." if path.is_dir() else ""
        return InputError(f"{path} holds no samples.{layout}")
    advice = f"Its ids are like {tasks.tasks[0].id}."
    spelled = [spelling(task_id) for task_id in unknown]
    for name, family in FAMILIES.items():
        if name != tasks.name and any(
            prefix == family.id_prefix.casefold()
            or (not prefix and number is not None and number <= family.highest_number)
            for prefix, number in spelled
        ):
            advice = f"They look like {family.title}: use --dataset {name}."
            break
    return InputError(
        f"No sample in {path} ({listed(unknown, 3)}) is for a task of {tasks.name}. {advice}"
    )
