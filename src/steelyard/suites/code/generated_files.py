"""The files of a model's samples, under EvalPlus's names, with a record of their settings.

They are written from the reply cache and never resumed from. What a run would overwrite is moved.
"""

import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.errors import InputError
from steelyard.store.files import replacing, writable
from steelyard.store.locks import locked
from steelyard.suites.code.output_files import write_rows
from steelyard.suites.code.sample_files import read_samples
from steelyard.suites.code.tasks import TaskSet

_LONGEST_LABEL = 200
_RESULTS = ("eval_results.json", "evalperf_results.json", "evalperf_results.brief.json")

Texts = dict[str, list[str]]
"""Each task's, by its id."""


class TaskSamples(NamedTuple):
    task_id: str
    programs: list[str]
    replies: list[str]


class Saved(NamedTuple):
    samples: Path
    raw: Path
    other_tasks: int
    """How many tasks the files hold from earlier runs with the same settings."""
    moved_to: Path | None
    """Where the files that had these names are now."""


class GeneratedFiles:
    def __init__(self, folder: Path, label: str, as_jsonl: bool, task_set: TaskSet) -> None:
        label = label.encode()[-_LONGEST_LABEL:].decode(errors="ignore")
        extension = ".jsonl" if as_jsonl else ""
        self.samples = folder / f"{label}{extension}"
        self.raw = folder / f"{label}.raw{extension}"
        inside = self.samples if not as_jsonl else folder
        self._results = [inside / (f"{label}_{name}" if as_jsonl else name) for name in _RESULTS]
        self._record = folder / f"{label}{extension}.settings.json"
        self._unfinished = folder / f"{label}.unfinished.jsonl"
        self._folder, self.as_jsonl, self._task_set = folder, as_jsonl, task_set
        if not writable(self._record):
            raise InputError(f"Samples cannot be written to {folder}. Give another --root.")

    def save(
        self, tasks: Iterable[TaskSamples], settings: Mapping[str, Any], facts: Mapping[str, Any]
    ) -> Saved:
        programs: Texts = {}
        replies: Texts = {}
        for task in tasks:
            programs[task.task_id], replies[task.task_id] = task.programs, task.replies
        new = {self.samples: programs, self.raw: replies}
        with locked(self._folder / f".{self._record.name}.lock"):
            old = self._to_add_to(new, {"settings": settings, "served_by": facts["served_by"]})
            other_tasks = len(old[self.samples].keys() - programs.keys()) if old else 0
            # Verdicts on other tasks would be lost to this run's.
            replaced = self._results if other_tasks else []
            if old is None:
                replaced = [self.samples, self.raw, self._record, *self._results]
            moved_to = self._move_aside(replaced)
            for path, texts in new.items():
                self._write(path, (old[path] if old else {}) | texts, self.as_jsonl)
            with replacing(self._record, durable=True) as file:
                file.write(json.dumps({"settings": settings, **facts}, indent=1).encode() + b"\n")
            self._unfinished.unlink(missing_ok=True)
        return Saved(self.samples, self.raw, other_tasks, moved_to)

    def save_unfinished(self, tasks: Iterable[TaskSamples]) -> None:
        if replies := {task.task_id: task.replies for task in tasks if task.replies}:
            self._write(self._unfinished, replies, as_jsonl=True)

    def _to_add_to(
        self, new: dict[Path, Texts], origin: Mapping[str, Any]
    ) -> dict[Path, Texts] | None:
        """What the files hold, if it has this origin and no other text for these tasks."""
        try:
            record = json.loads(self._record.read_bytes())
            if any(record[name] != value for name, value in origin.items()):
                return None
            old = {path: self._read(path) for path in new}
        except (OSError, ValueError, LookupError, TypeError, InputError):
            return None
        agree = (old[path].get(id, each) == each for path in new for id, each in new[path].items())
        return old if all(agree) else None

    def _read(self, path: Path) -> Texts:
        texts: Texts = defaultdict(list)
        for sample, task in read_samples(path, self._task_set.find):
            if task is None or sample.continues_prompt:
                raise LookupError  # someone has edited it
            texts[task.id].append(sample.text)
        return dict(texts)

    def _move_aside(self, paths: list[Path]) -> Path | None:
        if not (present := [p for p in paths if p.parent not in paths and os.path.lexists(p)]):
            return None
        (earlier := self._folder / "earlier").mkdir(exist_ok=True)
        place = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d-%H%M%S}-", dir=earlier))
        shutil.copymode(earlier, place)
        for path in present:
            path.rename(place / path.name)
        return place

    def _write(self, path: Path, texts: Texts, as_jsonl: bool) -> None:
        ordered = [(task.id, texts[task.id]) for task in self._task_set.tasks if task.id in texts]
        if as_jsonl:
            rows = ({"task_id": id, "solution": text} for id, each in ordered for text in each)
            write_rows(path, rows)
            return
        for task_id, each in ordered:
            for number, text in enumerate(each):
                with replacing(path / _folder_name(task_id) / f"{number}.py") as file:
                    file.write(text.encode(errors="replace"))


def _folder_name(task_id: str) -> str:
    """An id is any text, and must stay inside the folder."""
    name = task_id.replace("/", "_")
    return name.replace(".", "_", 1) if name.startswith(".") else name
