"""Runs in the sample's process: loads the program, calls it on each input, and reports.

It holds no answer and decides nothing. Frames go to a window of shared memory, so a test costs no
system call, and the judge still sees how far the sample got when it hangs or dies.

    memory   state (end of the frames, whether the harness is at work), window, job, inputs
    frames   for each run: LOADED or an error; then for each test a value, a digest or an error
    socket   one byte when the window is full or ends in a digest, answered by NEXT or SEND
"""

import builtins
import errno
import marshal
import mmap
import os
import struct
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from time import process_time
from types import CodeType, ModuleType
from typing import Any

from msgpack import ExtType

from steelyard.suites.code.values import (
    PART_LENGTHS,
    NotPlain,
    encode,
    encode_parts,
    encode_quickly,
    plain,
)

# Our own copy, whatever a sample does to the real ones.
globals()["__builtins__"] = dict(vars(builtins))

FILENAME = "solution.py"
STATE = struct.Struct("QQ")
WINDOW_END = 1 << 20
MAX_FRAME_BYTES = 1 << 16
PART_LENGTH = struct.Struct("Q")
ERROR, DIGEST, TIMES = 100, 101, 102
LOADED = encode(ExtType(103, b""))
NEXT, SEND = b"n", b"s"

_WINDOW_FULL = WINDOW_END - MAX_FRAME_BYTES
_CHUNK_TESTS = 50
_MAX_MESSAGE_CHARACTERS = 500
_SHORTEST_PART = min(PART_LENGTHS.values())
_SCALARS = frozenset({int, bool, float, type(None)})
_BLOCKED = (errno.EPERM, errno.EACCES, errno.EFBIG)
_read, _write = os.read, os.write


def _as_set(value: Any) -> Any:
    try:
        return set(value)
    except TypeError:
        return value


VIEWS: dict[str, Callable[[Any], Any]] = {
    "set": _as_set,
    "is not None": lambda value: value is not None,
    "bool, or is not None": lambda value: (
        plain(value) if type(plain(value)) is bool else value is not None
    ),
    "nothing": lambda value: None,
}
"""What an oracle looks at in place of the value itself."""


def read_job(memory: int, channel: int) -> Callable[[], None]:
    shared = mmap.mmap(memory, 0)
    os.close(memory)
    return Calls(shared, channel).run


def packed_inputs(inputs: list[list[Any]]) -> bytes:
    """In chunks, so that a child reuses a few pages for them all. Only we ever marshal."""
    chunks = (
        marshal.dumps([tuple(arguments) for arguments in inputs[start : start + _CHUNK_TESTS]])
        for start in range(0, len(inputs), _CHUNK_TESTS)
    )
    return b"".join(PART_LENGTH.pack(len(chunk)) + chunk for chunk in (*chunks, b""))


def unpacked_inputs(packed: memoryview, first: int) -> Iterator[list[Any]]:
    while length := PART_LENGTH.unpack_from(packed)[0]:
        if first < _CHUNK_TESTS:
            yield marshal.loads(packed[PART_LENGTH.size :])[max(first, 0) :]
        first -= _CHUNK_TESTS
        packed = packed[PART_LENGTH.size + length :]


def warm_up() -> None:
    """Run a job, so that the interpreter's first-time work is not repeated in every child."""
    source = "from typing import List\ndef echo(x: List[int]) -> List[int]:\n    return x"
    inputs = packed_inputs([[1], ["a"], [[1.5]], [()]] * 20)
    programs: list[Any] = [source, compile(source, FILENAME, "exec", dont_inherit=True)]
    for program in programs * 20:
        job = marshal.dumps((program, "echo", None, [], False, False, True, [(0, len(inputs))] * 2))
        shared = mmap.mmap(-1, WINDOW_END + len(job) + len(inputs))
        shared[WINDOW_END:] = job + inputs
        Calls(shared, -1).run()
    os.remove(FILENAME)
    del sys.modules["solution"]


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from code_objects(constant)


class _MissingEntryPoint(Exception):
    pass


class Calls:
    def __init__(self, shared: mmap.mmap, channel: int) -> None:
        self.shared, self.channel = shared, channel
        whole = memoryview(shared)
        self.state = whole[: STATE.size].cast("Q")
        self.job = whole[WINDOW_END:]
        shared.seek(STATE.size)
        self.read()

    def read(self) -> None:
        (
            self.program,  # source text, or a code object
            self.entry_point,
            self.view,
            self.imports,
            self.keep_going,
            self.timed,
            self.may_print,
            self.runs,  # for each: its first test, and where its inputs start, from the end
        ) = marshal.loads(self.job)
        if type(self.program) is str:
            with open(FILENAME, "wb") as file:
                file.write(self.program.encode(errors="surrogatepass"))

    def run(self) -> None:
        for first, start in self.runs:
            inputs = chain.from_iterable(self.input_chunks(start, first))
            module = sys.modules["solution"] = ModuleType("solution")
            try:
                function = self.load(module)
            except BaseException as error:
                self.report(error)
                break
            self.put(LOADED)
            if not self.call_each(function, inputs):
                break
            if start != self.runs[-1][1]:
                module.__dict__.clear()  # its memory is not the next run's to pay for

    def input_chunks(self, start: int, first: int) -> Iterator[list[Any]]:
        chunks = unpacked_inputs(self.job[-start:], first)
        while True:
            self.state[1] = 1
            chunk = next(chunks, None)
            self.state[1] = 0
            if chunk is None:
                return
            yield chunk

    def load(self, module: ModuleType) -> Any:
        for name in self.imports:
            import_early(name)
        if type(self.program) is str:
            module.__file__ = os.path.abspath(FILENAME)
            self.program = compile(self.program, FILENAME, "exec", dont_inherit=True)
        module.__dict__["__builtins__"] = builtins.__dict__
        exec(self.program, module.__dict__)
        if self.entry_point not in module.__dict__:
            raise _MissingEntryPoint(f"the program does not define {self.entry_point}")
        return module.__dict__[self.entry_point]

    def call_each(self, function: Any, inputs: Iterator[Any]) -> bool:
        times: list[float] = []
        if self.view:
            function = _viewed(function, VIEWS[self.view])
        if self.timed:
            function = _timed(function, times)
        while True:
            try:
                self.put_results(function, inputs)
                break
            except BaseException as error:
                self.report(error)
                if not self.keep_going:
                    return False
        for start in range(0, len(times), _SHORTEST_PART):
            self.put(encode(ExtType(TIMES, encode(times[start : start + _SHORTEST_PART]))))
        if self.may_print:
            _flush_output()
        return True

    def put_results(self, function: Any, inputs: Iterator[Any]) -> None:
        """The judge's hottest loop, so `put` is written out in it."""
        state, write = self.state, self.shared.write
        end = state[0]
        for arguments in inputs:
            value = function(*arguments)
            if type(value) not in _SCALARS or len(frame := encode_quickly(value)) > MAX_FRAME_BYTES:
                state[1] = 1
                try:
                    short = type(value) in PART_LENGTHS and len(value) <= _SHORTEST_PART
                    frame = encode_quickly(value) if short else b""
                except ValueError:
                    frame = b""
                if not 0 < len(frame) <= MAX_FRAME_BYTES:
                    frame = self.frame_for(value)
                del value
                state[1] = 0
                end = state[0]
            state[0] = end = end + write(frame)
            if end > _WINDOW_FULL:
                self.hand_over()
                end = STATE.size

    def frame_for(self, value: Any) -> bytes:
        """The frame of a small value. A large one is dealt with here, and has no frame left."""
        parts = encode_parts(value)
        first = next(parts)
        second = next(parts, None)
        if second is None and len(first) <= MAX_FRAME_BYTES:
            return first
        from hashlib import sha256

        digest = sha256(first + (second or b""))
        for part in parts:
            digest.update(part)
        self.shared.write(encode(ExtType(DIGEST, digest.digest())))
        self.state[0] = self.shared.tell()
        if self.hand_over() == SEND:
            with open(self.channel, "wb", closefd=False) as channel:
                for part in encode_parts(value):
                    channel.write(PART_LENGTH.pack(len(part)))
                    channel.write(part)
                channel.write(PART_LENGTH.pack(0))
        return b""

    def put(self, frame: bytes) -> None:
        self.shared.write(frame)
        self.state[0] = self.shared.tell()
        self.state[1] = 0
        if self.state[0] > _WINDOW_FULL:
            self.hand_over()

    def hand_over(self) -> bytes:
        """Wait until the judge has read the window, and start it afresh."""
        _write(self.channel, b".")
        answer = _read(self.channel, 1)
        self.shared.seek(STATE.size)
        return answer

    def report(self, error: BaseException) -> None:
        line, site = self.locate(error)
        error.__traceback__ = None  # its frames may hold all the memory there is
        kind, message, module = _classify(error, compiled=type(self.program) is not str)
        _flush_output()
        details = [kind, message[:_MAX_MESSAGE_CHARACTERS], line, site, module]
        self.put(encode(ExtType(ERROR, encode(details))))

    def locate(self, error: BaseException) -> tuple[int | None, list[int] | None]:
        """The program's own last line before the error, and the instruction on it."""
        if type(self.program) is str:
            return getattr(error, "lineno", None), None
        numbers = {id(code): number for number, code in enumerate(code_objects(self.program))}
        line = site = None
        step = error.__traceback__
        while step:
            if (number := numbers.get(id(step.tb_frame.f_code))) is not None:
                line, site = step.tb_lineno, [number, step.tb_lasti]
            step = step.tb_next
        return line, site


def import_early(name: str) -> None:
    """Keep a slow import out of the first test's time, and fit a module to the sandbox."""
    try:
        __import__(name)
    except Exception:
        return
    if name in ("random", "numpy.random"):
        sys.modules[name].seed(0)
    elif name == "multiprocessing":
        # Its thread pool takes locks from /dev/shm. In a lone process a thread's lock is as good.
        lock = __import__("threading").Lock
        sys.modules[name].context.BaseContext.Lock = staticmethod(lock)


def _viewed(function: Any, view: Callable[[Any], Any]) -> Any:
    return lambda *arguments: view(function(*arguments))


def _timed(function: Any, times: list[float]) -> Any:
    def call(*arguments: Any) -> Any:
        start = process_time()
        value = function(*arguments)
        times.append(process_time() - start)
        return value

    return call


def _classify(error: BaseException, *, compiled: bool) -> tuple[str, str, str | None]:
    try:
        text = str(error)
    except BaseException:
        text = ""
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if type(error) is NotPlain:
        return "wrong_answer", f"returned {text}, which is not plain data", None
    if type(error) is _MissingEntryPoint:
        return "missing_entry_point", text, None
    if not compiled:
        return "syntax_error", f"{type(error).__name__}: {getattr(error, 'msg', text)}", None
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "memory", "ran out of memory", None
    if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
        package = error.name.partition(".")[0]
        if package not in sys.modules:
            return "missing_module", message, package[:_MAX_MESSAGE_CHARACTERS]
    for cause in error, error.__cause__, error.__context__:
        if isinstance(cause, OSError) and (
            cause.errno in _BLOCKED or type(cause).__name__ == "gaierror"
        ):
            return "blocked", message, None
    return "exception", message, None


def _flush_output() -> None:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except BaseException:
        pass
