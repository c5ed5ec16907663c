"""The programs in a file or folder of samples, sorted by task."""

import hashlib
import os
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import listed
from steelyard.suites.code.extraction import program_of
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.sample_files import Sample, no_samples, read_samples
from steelyard.suites.code.tasks import TaskHead, TaskSet, spelling

_MOST_REMEMBERED = 20_000


class Samples:
    """Every sample is checked on reading. Their text waits in a temporary file, not in memory."""

    def __init__(
        self, path: Path, tasks: TaskSet, sanitize: bool | None = None, most: int | None = None
    ) -> None:
        """By default, code is extracted only from chat replies that do not compile as given.

        Only each task's first `most` samples are kept.
        """
        self._most = most
        self.extracted = 0
        """Samples whose program was extracted from their text."""
        self.unknown: Counter[str] = Counter()
        """Rows for tasks that the dataset lacks, by id."""
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._places: dict[str, array[int]] = {}
        try:
            self._read(path, tasks, sanitize)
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

    def _read(self, path: Path, tasks: TaskSet, sanitize: bool | None) -> None:
        spooled: dict[tuple[str, bool, bytes], tuple[int, int, bool]] = {}
        for sample, task in read_samples(path, tasks.find):
            if task is None:
                self.unknown[sample.shown_id] += 1
                continue
            if len(self._places.get(task.id, ())) // 2 == self._most:
                continue
            digest = hashlib.sha256(sample.text.encode(errors="surrogatepass")).digest()
            if (key := (task.id, sample.continues_prompt, digest)) not in spooled:
                if len(spooled) == _MOST_REMEMBERED:
                    spooled.clear()
                spooled[key] = self._spooled(task, sample, sanitize)
            start, size, extracted = spooled[key]
            self._places.setdefault(task.id, array("Q")).extend((start, size))
            self.extracted += extracted
        self._spool.flush()
        if not self._places:
            raise _nothing_matches(path, tasks, list(self.unknown))

    def _spooled(
        self, task: TaskHead, sample: Sample, sanitize: bool | None
    ) -> tuple[int, int, bool]:
        program, extracted = program_of(
            sample.text, task, continues_prompt=sample.continues_prompt, sanitize=sanitize
        )
        start = self._spool.tell()
        return start, self._spool.write(program.encode(errors="surrogatepass")), extracted


def _nothing_matches(path: Path, tasks: TaskSet, unknown: list[str]) -> InputError:
    if not unknown:
        return no_samples(path)
    advice = f"Its ids are like {tasks.tasks[0].id}."
    spelled = [spelling(task_id) for task_id in unknown]
    own = {spelling(task.id)[0] for task in tasks.tasks}
    for name, family in FAMILIES.items():
        if name != tasks.name and any(
            (prefix == family.id_prefix.casefold() and prefix not in own)
            or (not prefix and number is not None and number <= family.highest_number)
            for prefix, number in spelled
        ):
            advice = f"They look like {family.title}: use --dataset {name}."
            break
    return InputError(
        f"No sample in {path} ({listed(unknown, 3)}) is for a task of {tasks.name}. {advice}"
    )
