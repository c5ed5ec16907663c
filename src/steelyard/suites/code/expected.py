"""Expected outputs: computed by running a task's reference in the sandbox, and cached."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.digests import digest_bytes, digest_json
from steelyard.core.errors import InputError, PlatformError
from steelyard.process.interpreter import environment_digest
from steelyard.process.machine import processor
from steelyard.process.sandbox import Sandbox
from steelyard.process.watch import Allowance, Budget
from steelyard.store.home import Home
from steelyard.suites.code import harness
from steelyard.suites.code.arguments import restored
from steelyard.suites.code.execution import (
    Execution,
    Job,
    Killed,
    Launcher,
    Run,
    Stopped,
    control_frame,
    reported_failure,
)
from steelyard.suites.code.oracles import oracle_for
from steelyard.suites.code.settings import DEFAULT_MEMORY_BYTES, DEFAULT_TASK_TIME_LIMIT_S, Limits
from steelyard.suites.code.tasks import Task, Tests, load_task
from steelyard.suites.code.values import decode

_KEPT_IN_MEMORY_BYTES = 32 << 20
_MAX_PART_BYTES = 256 << 20
_INTERVAL_S = 0.05


class LargeValue(Struct, frozen=True):
    parts: list[str]
    """Their keys in the cache. A task's long values often begin alike, and share those parts."""
    largest_part_bytes: int


class Expected(Struct, frozen=True):
    """A task's base tests or plus tests, ready to judge with."""

    task_id: str
    entry_point: str
    atol: float
    inputs: bytes
    """As `harness.packed_inputs` gives them."""
    frames: bytes
    """What a right sample sends for them, end to end."""
    starts: list[int]
    """Where each test's frame starts, and the last one ends."""
    times_s: list[float]
    large: dict[int, LargeValue]
    """The tests whose frame is a digest."""

    def arguments(self, test: int) -> tuple[Any, ...]:
        """A fresh copy, which no sample has touched."""
        chunk: list[tuple[Any, ...]] = next(harness.unpacked_inputs(memoryview(self.inputs), test))
        return chunk[0]

    def frame(self, test: int) -> bytes:
        return self.frames[self.starts[test] : self.starts[test + 1]]


@cache
def _judge_source_digest() -> str:
    package = Path(__file__).parents[2]
    sources = sorted([*Path(__file__).parent.rglob("*.py"), *package.glob("process/*.py")])
    return digest_bytes(b"".join(path.read_bytes() for path in sources))


def judge_digest() -> str:
    """All that an output or a verdict depends on, apart from the task, sample and settings."""
    return digest_json(_judge_source_digest(), environment_digest(), processor())


class ExpectedOutputs:
    def __init__(self, home: Home, launcher: Launcher, sandbox: Sandbox, limits: Limits) -> None:
        self._home, self._launcher = home, launcher
        # Limits that are meant for samples must not fail the reference.
        memory_bytes = sandbox.memory_bytes and max(sandbox.memory_bytes, DEFAULT_MEMORY_BYTES)
        self._sandbox = replace(sandbox, memory_bytes=memory_bytes)
        self._limit_s = max(limits.task_time_limit_s, DEFAULT_TASK_TIME_LIMIT_S)
        self._scope = digest_json("expected", judge_digest(), sandbox.mode)
        self._decode = msgspec.msgpack.Decoder(Expected).decode
        self._recent: LRUCache[tuple[str, Tests], Expected] = LRUCache(
            _KEPT_IN_MEMORY_BYTES, getsizeof=_weight
        )

    def get(self, task_digest: str, tests: Tests) -> Expected:
        expected = self._recent.get((task_digest, tests))
        if expected is None:
            expected = self._recent[task_digest, tests] = self._decode(
                self._home.cache.derived(
                    f"{self._scope} {tests}",
                    task_digest,
                    lambda: self._compute(load_task(self._home, task_digest), tests),
                    self._parts_of,
                )
            )
        return expected

    def trial(self, task: Task, limit_s: float) -> Expected:
        """For the base tests of a task that is not stored. Raises `Stopped` if it fails them."""
        return self._record(task, "base", _Recording(self._home, limit_s))

    def parts(self, expected: Expected, test: int) -> Iterator[bytes]:
        """A test's expected value, as `values.encode_parts` gives it."""
        code, content = control_frame(expected.frame(test))
        if not code:
            return iter([content])
        return map(self._home.cache.require, expected.large[test].parts)

    def _parts_of(self, content: bytes) -> set[str]:
        return {part for value in self._decode(content).large.values() for part in value.parts}

    def _compute(self, task: Task, tests: Tests) -> bytes:
        recording = _Recording(self._home, self._limit_s)
        try:
            return msgspec.msgpack.encode(self._record(task, tests, recording))
        except Killed as stop:
            raise PlatformError(f"The reference solution of {task.task_id} {stop}.") from None
        except Stopped as stop:
            test = len(recording.frames)
            where = f"on {tests}_input[{test}]" if recording.loaded else "to load"
            raise InputError(
                f"The reference solution of {task.task_id} failed {where}: {stop}. "
                "Fix the task, or leave out its samples."
            ) from None

    def _record(self, task: Task, tests: Tests, recording: "_Recording") -> Expected:
        try:
            inputs = restored(task.task_id, task.inputs(tests))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The inputs of {task.task_id} lack the types of that MBPP+ task ({error}). "
                "Give your own task another id."
            ) from None
        view = oracle_for(task.task_id, task.entry_point).reference_view
        job = Job(task.prompt + task.canonical_solution, None, task.entry_point, view, timed=True)
        run = Run(harness.packed_inputs(inputs))
        with self._launcher.start(self._sandbox, job, [run], _INTERVAL_S) as execution:
            recording.read(execution, len(inputs))
        return Expected(
            task.task_id,
            task.entry_point,
            task.atol,
            run.inputs,
            b"".join(recording.frames),
            [0, *accumulate(map(len, recording.frames))],
            recording.times_s,
            recording.large,
        )


def _weight(expected: Expected) -> int:
    size = len(expected.inputs) + len(expected.frames) + 80 * len(expected.times_s)
    return min(size, _KEPT_IN_MEMORY_BYTES // 2)


class _Recording:
    """Takes down what a reference sends. Large values go straight to the cache."""

    def __init__(self, home: Home, limit_s: float) -> None:
        self.loaded = False
        self.frames: list[bytes] = []
        self.times_s: list[float] = []
        self.large: dict[int, LargeValue] = {}
        self._home = home
        self._limits = (Allowance(limit_s, limit_s), Budget(10 * limit_s))
        self._by_digest: dict[bytes, LargeValue] = {}

    def read(self, execution: Execution, count: int) -> None:
        self._next(execution)
        self.loaded = True
        for test in range(count):
            frame, code, content = self._next(execution)
            if code == harness.DIGEST:
                if content not in self._by_digest:
                    self._by_digest[content] = self._large_value(execution, content)
                self.large[test] = self._by_digest[content]
            self.frames.append(frame)
        while len(self.times_s) < count:
            self.times_s += decode(self._next(execution)[2])

    def _next(self, execution: Execution) -> tuple[bytes, int, bytes]:
        frame = execution.next_frame(*self._limits)
        code, content = control_frame(frame)
        if code == harness.ERROR:
            failure = reported_failure(content)
            raise Stopped(failure.kind, str(failure))
        return frame, code, content

    def _large_value(self, execution: Execution, digest: bytes) -> LargeValue:
        keys, largest = [], 0
        for part in execution.parts(digest, _MAX_PART_BYTES, *self._limits):
            keys.append(key := digest_bytes(part))
            largest = max(largest, len(part))
            if key not in self._home.cache:
                self._home.cache.put(key, part)
        return LargeValue(keys, largest)
