"""The judge's side of one sample process: starts it and reads its frames under time limits."""

import marshal
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

import msgpack
import msgspec

from steelyard.core.wording import printable
from steelyard.process.child import Child
from steelyard.process.forker import Forker
from steelyard.process.forkserver import ForkServer
from steelyard.process.memory_file import memory_file
from steelyard.process.sandbox import Sandbox
from steelyard.process.watch import Allowance, Budget, Overrun, Watch
from steelyard.suites.code import harness
from steelyard.suites.code.harness import PART_LENGTH, STATE, WINDOW_END
from steelyard.suites.code.preloading import COMMON_MODULES, early_imports
from steelyard.suites.code.values import NotPlain, decode
from steelyard.suites.code.verdict import Failure, FailureKind
from steelyard.suites.code.warm_servers import WarmServers

_LEAST_MEMORY_TO_PRELOAD_NUMPY = 1 << 30
_EXTENSION_MARKS = frozenset(b"\xc7\xc8\xc9\xd4\xd5\xd6\xd7\xd8")
_KIND_OF_OVERRUN: dict[str, FailureKind] = {
    "step": "time",
    "total": "time",
    "overhead": "wrong_answer",
    "cap": "blocked",
}
_Reported = tuple[FailureKind, str, int | None, tuple[int, int] | None, str | None]


class Job(NamedTuple):
    """What a sample's process is told. It holds no answer."""

    source: str
    code: Any
    """The compiled program, if it is self-contained."""
    entry_point: str
    view: str | None
    keep_going: bool = False
    timed: bool = False


class Run(NamedTuple):
    """Load the program afresh and call it on these inputs, from number `first` on."""

    inputs: bytes
    first: int = 0


class Stopped(Exception):
    """The process cannot go on: it died, passed a limit, or broke the protocol."""

    def __init__(self, kind: FailureKind, message: str, *, out_of_time: bool = False) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        self.out_of_time = out_of_time


class Killed(Stopped):
    """It died of a signal that may well have come from another process."""


class Launcher:
    """Keeps fork servers warm: a lean one, and one with NumPy for the samples that import it."""

    def __init__(self) -> None:
        self._servers = WarmServers()

    @contextmanager
    def start(
        self, sandbox: Sandbox, job: Job, runs: Sequence[Run], interval_s: float
    ) -> Iterator["Execution"]:
        imports = [] if job.code else early_imports(job.source)
        starts = [sum(len(run.inputs) for run in runs[number:]) for number in range(len(runs))]
        places = [(run.first, start) for run, start in zip(runs, starts, strict=True)]
        program = job.code or job.source
        may_print = not job.code or "print" in job.source
        switches = (job.keep_going, job.timed, may_print)
        head = (program, job.entry_point, job.view, imports, *switches, places)
        server = self._server(sandbox, "numpy" in imports)
        with executing(server, [marshal.dumps(head), *(r.inputs for r in runs)], interval_s) as run:
            yield run

    def close(self) -> None:
        self._servers.close()

    def _server(self, sandbox: Sandbox, wants_numpy: bool) -> ForkServer:
        roomy = (sandbox.memory_bytes or 1 << 62) >= _LEAST_MEMORY_TO_PRELOAD_NUMPY
        preload = (*COMMON_MODULES, "numpy") if wants_numpy and roomy else COMMON_MODULES
        return self._servers.get(
            (sandbox, preload), lambda: ForkServer(harness.__name__, sandbox, preload)
        )


@contextmanager
def executing(server: Forker, job: Sequence[bytes], interval_s: float) -> Iterator["Execution"]:
    memory = memory_file()
    try:
        os.pwrite(memory, STATE.pack(STATE.size, 0), 0)
        os.pwritev(memory, job, WINDOW_END)
        with server.fork(memory) as child:
            yield Execution(child, memory, Watch(child, interval_s))
    finally:
        os.close(memory)


class Execution:
    """Everything that comes from the process is treated as hostile."""

    def __init__(self, child: Child, memory: int, watch: Watch) -> None:
        self.child, self._memory, self._watch = child, memory, watch
        self._window_end = STATE.size
        self._frames = b""
        self._position = 0
        self._splitter: msgpack.Unpacker | None = None
        self._split_from = 0

    def skip(self, expected: bytes, start: int) -> int:
        """Pass over the frames at hand if they are the bytes `expected[start:]`. Says how many."""
        if self._splitter is not None:  # these frames are known to differ somewhere
            return 0
        count = min(len(self._frames) - self._position, len(expected) - start)
        if not self._frames.startswith(memoryview(expected)[start : start + count], self._position):
            return 0
        self._position += count
        return count

    def wait(self, allowance: Allowance, budget: Budget) -> None:
        """Return once there is a frame at hand."""
        child = self.child
        while self._position == len(self._frames):
            # Read before the state is, so that no frame written before either can be missed.
            ended, handed_over = child.exit_code is not None, bool(child.received)
            end, encoding = self._state()
            if end != self._window_end:
                self._take_window(end)
            elif ended:
                raise self._death()
            elif handed_over:
                self._answer(harness.NEXT)
            if not ended:
                self._enforce(allowance, budget, encoding=bool(encoding))
            if self._position == len(self._frames):
                child.wait(max(self._watch.due_in_s(), 0))

    def next_frame(self, allowance: Allowance, budget: Budget) -> bytes:
        self.wait(allowance, budget)
        start = self._position
        if self._splitter is None and self._frames.startswith(harness.LOADED, start):
            self._position += len(harness.LOADED)
            return harness.LOADED
        if self._splitter is None:
            self._splitter, self._split_from = msgpack.Unpacker(), start
            self._splitter.feed(memoryview(self._frames)[start:])
        try:
            self._splitter.skip()
        except (ValueError, msgpack.UnpackException):
            raise _garbled() from None
        self._position = self._split_from + self._splitter.tell()
        return self._frames[start : self._position]

    def parts(
        self, digest: bytes, most_bytes: int, allowance: Allowance, budget: Budget
    ) -> Iterator[bytes]:
        """Ask for the value whose digest was the last frame. No part may pass `most_bytes`."""
        self._receive(1, allowance, budget)
        self._answer(harness.SEND)
        received, found = self.child.received, sha256()
        while True:
            self._receive(PART_LENGTH.size, allowance, budget)
            (length,) = PART_LENGTH.unpack_from(received)
            if length > most_bytes:
                raise Stopped("wrong_answer", "returned a value far larger than the expected one")
            self._receive(PART_LENGTH.size + length, allowance, budget)
            part = bytes(received[PART_LENGTH.size : PART_LENGTH.size + length])
            del received[: PART_LENGTH.size + length]
            if not length:
                break
            found.update(part)
            yield part
        if found.digest() != digest:  # else a sample would have two guesses
            raise Stopped("wrong_answer", "changed a value after returning it")

    def await_end(self, allowance: Allowance, budget: Budget) -> None:
        """Pass over any further frames. Raises `Stopped` unless the process ends as it should."""
        try:
            while True:
                self.next_frame(allowance, budget)
        except Stopped:
            if self.child.exit_code != 0:
                raise

    def output(self) -> str:
        self.child.wait(0)
        return printable(self.child.output.decode(errors="replace"))

    def _state(self) -> tuple[int, int]:
        return STATE.unpack(os.pread(self._memory, STATE.size, 0).ljust(STATE.size, b"\0"))

    def _take_window(self, end: int) -> None:
        if not self._window_end < end <= WINDOW_END:
            raise _garbled()
        self._frames = os.pread(self._memory, end - self._window_end, self._window_end)
        self._window_end, self._position, self._splitter = end, 0, None
        self._watch.next_step()

    def _answer(self, answer: bytes) -> None:
        if len(self.child.received) != 1:
            raise _garbled()
        self.child.received.clear()
        self._window_end = STATE.size
        os.pwrite(self._memory, STATE.pack(STATE.size, 0)[: STATE.size // 2], 0)
        self.child.send(answer)

    def _receive(self, count: int, allowance: Allowance, budget: Budget) -> None:
        child = self.child
        while (held := len(child.received)) < count:
            ended = child.exit_code is not None
            child.wait(0 if ended else max(self._watch.due_in_s(), 0))
            if ended and len(child.received) == held:
                raise self._death()
            if child.exit_code is None:
                self._enforce(allowance, budget, encoding=True)

    def _enforce(self, allowance: Allowance, budget: Budget, *, encoding: bool) -> None:
        if self._watch.due_in_s() > 0:
            return
        try:
            self._watch.check(allowance, budget, in_overhead=encoding)
        except Overrun as overrun:
            kind = _KIND_OF_OVERRUN[overrun.what]
            raise Stopped(kind, str(overrun), out_of_time=overrun.what == "total") from None

    def _death(self) -> Stopped:
        code = self.child.exit_code or 0
        if code >= 0:
            return Stopped("crash", f"ended its process with status {code}")
        stopped = Killed if self.child.killed_by_another else Stopped
        return stopped("crash", f"died of signal {-code} ({signal.strsignal(-code)})")


def control_frame(frame: bytes) -> tuple[int, bytes]:
    """The code and content of a frame that is not a value. For a value, code 0."""
    if frame[0] in _EXTENSION_MARKS:
        try:
            found = msgpack.unpackb(frame)
        except ValueError:
            raise _garbled() from None
        if type(found) is msgpack.ExtType and found.code >= harness.ERROR:
            return found.code, found.data
    return 0, frame


def reported_failure(content: bytes) -> Failure:
    """The failure in an ERROR frame."""
    try:
        kind, message, line, site, module = msgspec.convert(decode(content), _Reported)
    except (NotPlain, ValueError):
        raise _garbled() from None
    if any(not 0 <= number < 1 << 31 for number in (line or 0, *(site or ()))):
        line = site = None
    module = module and printable(module)
    return Failure(kind, printable(message), line=line, site=site, module=module)


def _garbled() -> Stopped:
    return Stopped("crash", "interfered with the channel that carries its results")
