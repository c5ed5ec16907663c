"""The judge as a library, for programs that score code all day."""

import marshal
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple, Self

from cachetools import LRUCache
from msgspec import Struct, msgpack

from steelyard.core.errors import InputError, PlatformError
from steelyard.engine.dispatch import Dispatch
from steelyard.engine.pool import Pool
from steelyard.engine.wire import Job, Kind
from steelyard.process import sandbox as sandboxes
from steelyard.process.sandbox import SandboxMode
from steelyard.store.home import Home
from steelyard.suites.code.judging import LocalJudge
from steelyard.suites.code.sample_files import check_size
from steelyard.suites.code.settings import JudgeSettings, Limits
from steelyard.suites.code.shape import Shape, shape_of
from steelyard.suites.code.tasks import DatasetChoice, TaskHead, open_tasks
from steelyard.suites.code.verdict import Verdict, relocated

_REMEMBERED_BYTES = 32 << 20
_ENTRY_BYTES = 400

_Key = tuple[str, str]
_decode_verdict = msgpack.Decoder(Verdict).decode


class _WorkerSettings(Struct, frozen=True):
    home: str
    settings: JudgeSettings
    hidden: tuple[str, ...]


class _Sample(NamedTuple):
    task: TaskHead
    source: str
    shape: Shape

    @property
    def key(self) -> _Key:
        return self.task.digest, self.shape.key

    def encode(self) -> bytes:
        return marshal.dumps((self.task.digest, self.source, self.shape.code))

    def noted(self, content: bytes) -> None:
        raise AssertionError("the judge sends no notes")

    def limits(self) -> list[None]:
        return [None]

    def job(self, usual: Job, *, apart: bool = False) -> Job:
        return usual


def _start_worker(settings: bytes) -> Callable[[bytes, object], bytes]:
    asked = msgpack.decode(settings, type=_WorkerSettings)
    local = LocalJudge(Home(asked.home), asked.settings, asked.hidden)
    return lambda unit, _: msgpack.encode(local.judge(*marshal.loads(unit)))


class Judge:
    """Judges programs against a dataset's tasks, in sandboxes, on workers that stay warm.

    It can be shared by threads. A sample's faults are verdicts. Ours raise `PlatformError`, after
    which the judge can be used again.
    """

    def __init__(
        self,
        dataset: str | os.PathLike[str],
        *,
        workers: int | None = None,
        limits: Limits | None = None,
        base_only: bool = False,
        test_details: bool = False,
        sandbox: SandboxMode = "on",
        mini: bool = False,
        noextreme: bool = False,
        version: str = "default",
    ) -> None:
        settings = JudgeSettings(
            limits=limits or Limits(),
            base_only=base_only,
            test_details=test_details,
            sandbox=sandbox,
        )
        sandboxes.require(sandbox)
        home = Home()
        self._tasks = open_tasks(DatasetChoice(os.fspath(dataset), mini, noextreme, version), home)
        for_workers = _WorkerSettings(str(home.folder), settings, (self._tasks.path,))
        self._job = Job.of(_start_worker, msgpack.encode(for_workers))
        self._pool = Pool(workers)
        self._close = weakref.finalize(self, self._pool.close)
        self._lock = threading.Lock()
        self._recent: LRUCache[_Key, bytes] = LRUCache(
            _REMEMBERED_BYTES, getsizeof=lambda verdict: _ENTRY_BYTES + len(verdict)
        )

    @property
    def tasks(self) -> list[TaskHead]:
        """Each task's `id`, `prompt` and `entry_point`."""
        return list(self._tasks.tasks)

    def judge(self, task_id: str | int, code: str | None) -> Verdict:
        """`code` is a whole program. None or an empty one fails."""
        return self.judge_many([(task_id, code)])[0]

    def judge_many(self, pairs: Iterable[tuple[str | int, str | None]]) -> list[Verdict]:
        """Verdicts for (task id, code) pairs, in their order. All are checked before any runs."""
        if not self._close.alive:
            raise InputError("This Judge has been closed. Make a new one.")
        checked = [self._checked(task_id, code) for task_id, code in pairs]
        samples: list[_Sample] = []
        verdicts: dict[_Key, bytes] = {}
        dispatch = Dispatch(self._pool, self._job, self._unjudged(checked, samples, verdicts))
        with closing(dispatch.events()) as batches:
            for sample, kind, content in (event for events in batches for event in events):
                if kind != Kind.RESULT:
                    raise PlatformError(f"A worker {content.decode()} on {sample.task.id}.")
                verdicts[sample.key] = content
                with self._lock:
                    self._recent[sample.key] = content
        return [_verdict_for(sample, verdicts[sample.key]) for sample in samples]

    def close(self) -> None:
        """Ends the workers. So does the end of the `with` block, or of this process."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _checked(self, task_id: str | int, code: str | None) -> tuple[TaskHead, str]:
        task = self._tasks.find(task_id)
        if task is None:
            example = self._tasks.tasks[0].id
            raise InputError(f"{self._tasks.name} has no task {task_id!r}. Ids are like {example}.")
        if not isinstance(code, str | None):
            raise InputError(f"The code for {task.id} is a {type(code).__name__}. Give text.")
        check_size(code or "", task.id)
        return task, str(code or "")

    def _unjudged(
        self,
        pairs: list[tuple[TaskHead, str]],
        samples: list[_Sample],
        verdicts: dict[_Key, bytes],
    ) -> Iterator[_Sample]:
        """One sample of each shape without a verdict. Fills `samples` and `verdicts` on the way."""
        shapes: dict[str, Shape] = {}
        for task, source in pairs:
            if source not in shapes:
                shapes[source] = shape_of(source)
            samples.append(sample := _Sample(task, source, shapes[source]))
            if sample.key not in verdicts:
                with self._lock:
                    verdicts[sample.key] = self._recent.get(sample.key, b"")
                if not verdicts[sample.key]:
                    yield sample


def _verdict_for(sample: _Sample, encoded: bytes) -> Verdict:
    verdict = _decode_verdict(encoded)
    return verdict if verdict.passed else relocated(verdict, lambda: sample.shape.code)
