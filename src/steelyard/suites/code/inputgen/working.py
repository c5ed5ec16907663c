"""A worker's part: one task at a time, grown and then reduced."""

import json

from msgspec import Struct, msgpack
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.code.execution import Launcher
from steelyard.suites.code.inputgen.growing import Growth, GrowthSettings, grow
from steelyard.suites.code.inputgen.observing import Observer
from steelyard.suites.code.inputgen.reducing import Reducer, Reduction
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import load_task, store_task


class WorkerSettings(Struct, frozen=True, kw_only=True):
    home: str
    tasks_file: str
    hidden: tuple[str, ...]
    judge: JudgeSettings
    growth: GrowthSettings
    base_only: bool


class TaskOutcome(Struct, frozen=True, kw_only=True):
    task_id: str
    digest: str
    """Of the task as it is now, in the store."""
    plus_before: int
    plus_after: int
    growth: Growth | None
    reduction: Reduction | None


class Worker:
    """A unit is JSON: a task's digest, a model's inputs, and the samples to reduce by."""

    def __init__(self, settings: bytes) -> None:
        self._settings = asked = msgpack.decode(settings, type=WorkerSettings)
        self._home, self._launcher = Home(asked.home), Launcher()
        self._sandbox = asked.judge.sandbox_for(self._home, asked.hidden)
        self._reducer = Reducer(self._home, asked.judge, asked.hidden)

    def __call__(self, unit: bytes, _: object) -> bytes:
        try:
            return msgpack.encode(self._work(unit))
        except InputError as error:
            raise InputError(f"{self._settings.tasks_file}: {error}") from None

    def _work(self, unit: bytes) -> TaskOutcome:
        digest, suggested, samples = json.loads(unit)
        task = load_task(self._home, digest)
        plus_before, growth, reduction = len(task.plus_input), None, None
        if self._settings.base_only:
            task = replace(task, plus_input=[])
        observer = Observer(self._launcher, self._sandbox, task)
        if self._settings.growth.mutants or suggested:
            added, growth = grow(task, observer, self._settings.growth, suggested)
            task = replace(task, plus_input=task.plus_input + added)
        if samples:
            kept, reduction = self._reducer.reduce(task, observer, samples)
            task = replace(task, plus_input=kept)
        return TaskOutcome(
            task_id=task.task_id,
            digest=store_task(self._home, task).digest,
            plus_before=plus_before,
            plus_after=len(task.plus_input),
            growth=growth,
            reduction=reduction,
        )
