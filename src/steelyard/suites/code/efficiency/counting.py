"""The instructions that a program spends on a heavy input.

They are those of its call. So that work cannot be moved out of the call, loading the program is
charged too, but for its declarations, and handing its answer over is free only up to an allowance.
"""

import ast
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from msgspec import Struct, msgpack

from steelyard.core.digests import digest_bytes, digest_json
from steelyard.core.errors import PlatformError
from steelyard.process.meter import Meter
from steelyard.store.home import Home
from steelyard.suites.code.efficiency.declarations import declarations_of, records_of
from steelyard.suites.code.efficiency.harness import (
    AFTER_ANSWER,
    AFTER_CALL,
    AFTER_COSTS,
    AFTER_LOAD,
)
from steelyard.suites.code.efficiency.workbench import Program, Run, Servers, Workbench
from steelyard.suites.code.execution import Launcher
from steelyard.suites.code.expected import Expected, ExpectedOutputs, judge_digest
from steelyard.suites.code.settings import JudgeSettings

MOST_FREE_LOAD = 1_000_000

_MOST_FREE_RECORDS = 20_000_000  # one dataclass takes up to a quarter of it
_FREE_HAND_OVER, _FREE_CONVERSIONS = 50_000, 10
_LEAST_TO_INFER = 500_000
_FIRST_RATE = 5e8
_BACKSTOP_FACTOR, _BACKSTOP_S = 12, 60.0
# No processor is this slow, so the time went where no instruction is counted.
_LEAST_INSTRUCTIONS_A_SECOND, _UNEXPLAINED_S = 1e7, 0.5

_KNOWING = """\
from itertools import chain
from steelyard.suites.code.values import decode
parts = [decode(part) for part in parts]
kind = type(answer := parts[0])
if len(parts) > 1:
    answer = kind().join(parts) if kind in (str, bytes) else kind(chain(*parts))
globals()[entry_point] = lambda *arguments, answer=answer: answer
"""


class Uncountable(Exception):
    """A program that is right natively gave no count. The message completes "It ..."."""


class _Known(Struct):
    instructions: int
    is_whole: bool
    """If not, the program was stopped, and has more than that."""


class Profiler:
    """Holds a thread's fork servers, and lends them to one heavy input at a time."""

    def __init__(
        self, home: Home, settings: JudgeSettings, hidden: tuple[str, ...], meter: Meter
    ) -> None:
        sandbox = settings.sandbox_for(home, hidden)
        self.launcher, self.sandbox = Launcher(), sandbox
        self.outputs = ExpectedOutputs(home, self.launcher, sandbox, settings.limits)
        self._home, self._servers = home, Servers(sandbox, meter)

    @contextmanager
    def profile(self, expected: Expected) -> Iterator["Profile"]:
        """`expected` has one test: the heavy input, and its right answer."""
        with closing(Workbench(self._servers, self.outputs, expected)) as workbench:
            yield Profile(self._home, workbench, self.outputs, expected)


class Profile:
    """Counts are cached. Times never are."""

    def __init__(
        self, home: Home, workbench: Workbench, outputs: ExpectedOutputs, expected: Expected
    ) -> None:
        self.meter = workbench.meter
        self._cache, self._workbench = home.cache, workbench
        self._outputs, self._expected = outputs, expected
        test = digest_bytes(expected.inputs), digest_bytes(expected.frames), expected.atol
        names = expected.task_id, expected.entry_point
        self._scope = digest_json(judge_digest(), str(self.meter), names, test)
        self._rate = _FIRST_RATE

    def native(self, program: Program, limit_s: float) -> Run:
        """Checks its answer, and takes its CPU time and peak memory."""
        return self._workbench.run(program, AFTER_COSTS, limit_s, counted=False)

    def cached(self, program: Program) -> int | None:
        known = self._known(program)
        return known.instructions if known and known.is_whole else None

    def count(self, program: Program, native: Run, *, again: bool = False) -> int:
        """Of a program that was right natively. Raises `Uncountable` if it is not so now."""
        if not again and (instructions := self.cached(program)) is not None:
            return instructions
        program, limit_s = program.as_seen_in(native), self._backstop_s(native)
        return self._counted(program, native, self._run(program, AFTER_ANSWER, limit_s), limit_s)

    def count_unchecked(self, program: Program, native: Run) -> int:
        """Of a trusted program, whatever it answers. The count is not kept."""
        limit_s = self._backstop_s(native)
        return self._total(program, AFTER_CALL, limit_s) - self._free_load(program, limit_s)

    def is_above(self, program: Program, ceiling: int, native: Run | None) -> bool:
        """Runs it no longer than it takes to be sure. False if it finishes, or nothing is sure."""
        if (known := self._known(program)) and (known.is_whole or known.instructions >= ceiling):
            return not known.is_whole
        program = program.as_seen_in(native)
        free = self._most_free_load(program) + self._free_hand_over(same_bytes=False)
        for _ in range(2):
            limit_s = 0.2 + 1.3 * (ceiling + free) / self._rate
            run = self._run(program, AFTER_ANSWER, limit_s)
            if not run.failure and native:
                self._counted(program, native, run, self._backstop_s(native))
            if not run.failure or run.failure.kind != "time":
                break
            if run.instructions and run.instructions - free > ceiling:
                self._keep(program, _Known(run.instructions - free, is_whole=False))
                return True
        return False

    def _counted(self, program: Program, native: Run, answered: Run, limit_s: float) -> int:
        whole = _instructions(answered)
        busy_s = native.process_s - _UNEXPLAINED_S
        if not program.self_contained and whole < busy_s * _LEAST_INSTRUCTIONS_A_SECOND:
            raise Uncountable(f"took {native.process_s:.3g} s for only {whole:,} instructions")
        load = self._free_load(program, limit_s)
        call = whole - load - self._hand_over
        # Handing the same bytes over in the same way costs the same, to a part in 5,000.
        as_expected = answered.same_bytes and program.self_contained and not self._workbench.view
        if (
            not as_expected
            or "collections" in program.source
            or call < _LEAST_TO_INFER + self._hand_over / 10
        ):
            free = self._free_hand_over(same_bytes=answered.same_bytes)
            call = max(self._total(program, AFTER_CALL, limit_s), whole - free) - load
        instructions = max(call, 1)
        self._keep(program, _Known(instructions, is_whole=True))
        return instructions

    def _free_load(self, program: Program, limit_s: float) -> int:
        declared = program._replace(code=declarations_of(program, self._expected.entry_point))
        return min(self._total(declared, AFTER_LOAD, limit_s), self._most_free_load(program))

    def _most_free_load(self, program: Program) -> int:
        if not (records := records_of(program, self._expected.entry_point)):
            return MOST_FREE_LOAD
        run = self._run(program._replace(code=records), AFTER_LOAD, _BACKSTOP_S)
        return MOST_FREE_LOAD + min(run.instructions or 0, _MOST_FREE_RECORDS)

    def _free_hand_over(self, *, same_bytes: bool) -> int:
        """An answer may need converting, as a Counter does. One in other bytes is encoded twice."""
        return (1 if same_bytes else 2) * _FREE_CONVERSIONS * self._hand_over + _FREE_HAND_OVER

    @cached_property
    def _hand_over(self) -> int:
        """What it costs to hand the expected answer over, for a program that has it ready."""

        def compute() -> bytes:
            given = {
                "parts": tuple(self._outputs.parts(self._expected, 0)),
                "entry_point": self._expected.entry_point,
            }
            tree = ast.parse("".join(f"{name} = None\n" for name in given) + _KNOWING)
            for statement, value in zip(tree.body, given.values(), strict=False):
                statement.value = ast.Constant(value)  # type: ignore[attr-defined, arg-type]
            code = compile(ast.fix_missing_locations(tree), "<answer>", "exec")
            knowing, limit_s = Program("", "", code, True, ()), 60 * self.meter.slowdown
            # Its bytes may differ, as a set's order does, so the check is left out.
            ends = AFTER_ANSWER, AFTER_CALL
            runs = (self._run(knowing, end, limit_s, checked=False) for end in ends)
            try:
                whole, called = map(_instructions, runs)
            except Uncountable as error:
                raise PlatformError(
                    f"The meter {self.meter} does not work here: a run of our own {error}."
                ) from None
            return msgpack.encode(whole - called)

        found = self._cache.get_or_compute(digest_json("hand over", self._scope), compute, bool)
        return msgpack.decode(found, type=int)

    def _backstop_s(self, native: Run) -> float:
        return _BACKSTOP_S + _BACKSTOP_FACTOR * self.meter.slowdown * native.process_s

    def _total(self, program: Program, end: int, limit_s: float) -> int:
        return _instructions(self._run(program, end, limit_s))

    def _run(self, program: Program, end: int, limit_s: float, *, checked: bool = True) -> Run:
        run = self._workbench.run(program, end, limit_s, counted=True, checked=checked)
        if run.instructions and run.process_s > 0.1:
            self._rate = run.instructions / run.process_s
        return run

    def _known(self, program: Program) -> _Known | None:
        found = self._cache.get(digest_json("count", self._scope, program.key))
        return msgpack.decode(found, type=_Known) if found else None

    def _keep(self, program: Program, known: _Known) -> None:
        self._cache.put(digest_json("count", self._scope, program.key), msgpack.encode(known))


def _instructions(run: Run) -> int:
    if run.failure:
        raise Uncountable(f"failed under the meter ({run.failure.message})")
    if run.instructions is None:
        raise Uncountable("interfered with the meter")
    return run.instructions
