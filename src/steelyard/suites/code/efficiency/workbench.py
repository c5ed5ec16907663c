"""Runs programs on one heavy input, natively or under the meter, always in the sandbox."""

import ast
import marshal
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType
from typing import NamedTuple

import msgspec

from steelyard.core.errors import PlatformError
from steelyard.process.child import Child
from steelyard.process.forker import Forker
from steelyard.process.forkserver import ForkServer, NotPrepared
from steelyard.process.memory_file import memory_file
from steelyard.process.meter import Meter
from steelyard.process.sandbox import Sandbox
from steelyard.process.watch import Allowance, Budget
from steelyard.suites.code.efficiency import harness
from steelyard.suites.code.execution import (
    Execution,
    Killed,
    Stopped,
    control_frame,
    executing,
)
from steelyard.suites.code.expected import Expected, ExpectedOutputs
from steelyard.suites.code.harness import FILENAME, PART_LENGTH
from steelyard.suites.code.oracles import oracle_for
from steelyard.suites.code.preloading import COMMON_MODULES, early_imports
from steelyard.suites.code.series import Series
from steelyard.suites.code.settings import JudgeSettings, Limits
from steelyard.suites.code.shape import PURE_MODULES, shape_of
from steelyard.suites.code.values import NotPlain, decode
from steelyard.suites.code.verdict import Failure
from steelyard.suites.code.warm_servers import WarmServers

_PRELOADED = tuple(sorted({*COMMON_MODULES, *PURE_MODULES, "sys", "collections.abc"}))
_INTERVAL_S = 0.01
_DYING_S = 10.0
_PREPARING_S = 60.0


class Program(NamedTuple):
    source: str
    key: str
    """The same for two programs only if they must do the same work."""
    code: CodeType
    self_contained: bool
    imports: tuple[str, ...]
    """The modules that are imported for it beforehand, so that they are not counted."""

    def as_seen_in(self, native: "Run | None") -> "Program":
        """With the modules that it went on to import, as NumPy does with its parts."""
        return self._replace(imports=(*self.imports, *(native.imports if native else ())))


class Unscorable(Exception):
    """A task's own references or answer failed, or the meter did, which is no sample's fault."""


def program_from(source: str) -> Program:
    """Raises SyntaxError or ValueError if it does not compile."""
    key, code = shape_of(source)
    if code:
        return Program(source, key, code, True, ())
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        code = compile(source, FILENAME, "exec", dont_inherit=True, optimize=0)
    names: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    imports = dict.fromkeys([*sorted(names.difference(_PRELOADED)), *early_imports(source)])
    return Program(source, key, code, False, tuple(imports))


class Run(NamedTuple):
    failure: Failure | None
    process_s: float
    """The process's CPU time, as the kernel gives it."""
    same_bytes: bool
    """Whether its answer was encoded just as the expected one."""
    call_s: float | None = None
    peak_memory_bytes: int | None = None
    imports: tuple[str, ...] = ()
    """What it imported beyond `Program.imports`, by its own account."""
    instructions: int | None = None
    """Of the whole process, even if it was stopped at its limit."""


class Servers:
    """A native fork server and a counting one. For one thread, which must outlive it."""

    def __init__(self, sandbox: Sandbox, meter: Meter) -> None:
        self.meter, self._sandbox = meter, sandbox
        self._running = WarmServers()

    def get(self, counted: bool) -> ForkServer:
        meter = self.meter if counted else None
        return self._running.get(
            counted,
            lambda: ForkServer(
                harness.__name__, self._sandbox, _PRELOADED, branching=True, meter=meter
            ),
        )


class Workbench:
    """`expected` holds the one input. A server keeps it loaded until other imports are needed."""

    def __init__(self, servers: Servers, outputs: ExpectedOutputs, expected: Expected) -> None:
        self.meter = servers.meter
        self._servers, self._outputs, self._expected = servers, outputs, expected
        self.view = oracle_for(expected.task_id, expected.entry_point).view
        self._branches: dict[bool, tuple[tuple[str, ...], Forker]] = {}
        self._stacks = {False: ExitStack(), True: ExitStack()}

    def run(
        self, program: Program, end: int, limit_s: float, *, counted: bool, checked: bool = True
    ) -> Run:
        """The answer is checked if the run gets that far."""
        source = None if program.self_contained else program.source
        job = marshal.dumps((program.code, source, self._expected.entry_point, self.view, end))

        def attempt(*, forgive_kill: bool) -> Run:
            with executing(self._branch(program, counted), [job], _INTERVAL_S) as execution:
                series = (
                    self._series(limit_s, forgive_kill) if end >= harness.AFTER_ANSWER else None
                )
                run = _followed(execution, series if checked else None, end, limit_s, forgive_kill)
                return self._with_count(run, execution.child) if counted else run

        # A kill from outside, such as for lack of memory, is not the program's fault. Two are.
        try:
            with suppress(Killed, NotPrepared):
                return attempt(forgive_kill=True)
            return attempt(forgive_kill=False)
        except NotPrepared as error:
            if not program.imports:
                raise PlatformError(f"A heavy input could not be loaded: {error}.") from None
            return Run(Failure("crash", f"could not have its imports made: {error}"), 0, False)

    def close(self) -> None:
        self._branches.clear()
        for stack in self._stacks.values():
            stack.close()

    def _series(self, limit_s: float, forgive_kill: bool) -> Series:
        limits = Limits(
            min_time_limit_s=limit_s, gt_time_limit_factor=1e-9, task_time_limit_s=limit_s
        )
        return Series(self._expected, self._outputs, JudgeSettings(limits=limits), forgive_kill)

    def _with_count(self, run: Run, child: Child) -> Run:
        if child.exit_code == -signal.SIGILL and self.meter.simulates:
            raise Unscorable("a program for it uses an instruction that this Valgrind lacks")
        if run.failure and run.failure.kind == "time":
            child.interrupt(_DYING_S)
        assert child.tally
        return run._replace(instructions=None if child.exit_code is None else child.tally.total())

    def _branch(self, program: Program, counted: bool) -> Forker:
        imports, branch = self._branches.get(counted, (None, None))
        if not branch or not branch.alive or imports != program.imports:
            self._branches.pop(counted, None)
            self._stacks[counted].close()
            branch = self._stacks[counted].enter_context(self._prepared(program.imports, counted))
            self._branches[counted] = program.imports, branch
        return branch

    @contextmanager
    def _prepared(self, imports: tuple[str, ...], counted: bool) -> Iterator[Forker]:
        names = marshal.dumps(imports)
        limit_s = _PREPARING_S * (self.meter.slowdown if counted else 1)
        with ExitStack() as stack:
            with open(memory_file(), "wb") as file:
                file.writelines([PART_LENGTH.pack(len(names)), names, self._expected.inputs])
                file.flush()
                branch = stack.enter_context(
                    self._servers.get(counted).branch(file.fileno(), limit_s)
                )
            yield branch


def _followed(
    execution: Execution, series: Series | None, end: int, limit_s: float, forgive_kill: bool
) -> Run:
    limits = Allowance(limit_s, limit_s), Budget(limit_s)
    failure = None
    costs: tuple[float | None, int | None, tuple[str, ...]] = None, None, ()
    try:
        if series:
            series.follow(execution, limit_s)
            failure = next(iter(series.failures), None)
        if not failure:
            if end == harness.AFTER_COSTS:
                costs = _costs(execution.next_frame(*limits))
            execution.await_end(*limits)
    except Stopped as stop:
        if isinstance(stop, Killed) and forgive_kill:
            raise
        failure = stop.failure
    return Run(failure, execution.child.cpu_s(), bool(series and series.same_bytes), *costs)


def _costs(frame: bytes) -> tuple[float, int, tuple[str, ...]]:
    try:
        reported = decode(control_frame(frame)[1])
        call_s, peak_bytes, names = msgspec.convert(reported, tuple[float, int, list[str]])
    except (NotPlain, ValueError):
        raise Stopped("crash", "interfered with the channel that carries its results") from None
    # A package's `__main__` is a program, not a library.
    imports = tuple(name for name in names[: harness.MOST_IMPORTS] if "__main__" not in name)
    return call_s if 0 <= call_s < 1e9 else 0.0, min(max(peak_bytes, 0), 1 << 50), imports
