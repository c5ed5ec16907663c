"""Gives one sample its verdict."""

import weakref
from bisect import bisect_right
from contextlib import suppress
from types import CodeType

from msgspec.structs import replace

from steelyard.process.sandbox import Sandbox
from steelyard.process.watch import Allowance, Budget
from steelyard.store.home import Home
from steelyard.suites.code import harness
from steelyard.suites.code.comparison import difference, preview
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
from steelyard.suites.code.expected import Expected, ExpectedOutputs
from steelyard.suites.code.oracles import oracle_for
from steelyard.suites.code.settings import JudgeSettings, Limits
from steelyard.suites.code.tasks import Tests
from steelyard.suites.code.verdict import Failure, Verdict, verdict_of

_LOAD_LIMIT_S = 10.0
_LARGE_VALUE_ENCODING_S = 60.0
_ANY_PART_BYTES = 2 << 20
_LONGEST_INTERVAL_S = 0.01
_SHORTEST_INTERVAL_S = 0.001


class LocalJudge:
    """Judges in this process's own fork servers. For one thread, which must outlive it."""

    def __init__(self, home: Home, settings: JudgeSettings, hidden: tuple[str, ...]) -> None:
        limits = settings.limits
        self._settings = settings
        self._sandbox = Sandbox(
            mode=settings.sandbox,
            memory_bytes=limits.memory_bytes,
            hidden=(str(home.folder), *hidden),
        )
        self._launcher = Launcher()
        weakref.finalize(self, self._launcher.close)
        self._outputs = ExpectedOutputs(home, self._launcher, self._sandbox, limits)
        tenth_s = min(limits.min_time_limit_s, limits.task_time_limit_s) / 10
        self._interval_s = min(max(tenth_s, _SHORTEST_INTERVAL_S), _LONGEST_INTERVAL_S)

    def judge(self, task_digest: str, source: str, code: CodeType | None) -> Verdict:
        """`code` is the program's `Shape.code`."""
        if not source.strip():
            empty = verdict_of([Failure("empty", "the sample holds no code")])
            return Verdict(empty, None if self._settings.base_only else empty)
        # A kill from outside, such as for lack of memory, is not the sample's fault. Two are.
        with suppress(Killed):
            return self._attempt(task_digest, source, code, forgive_kill=True)
        return self._attempt(task_digest, source, code, forgive_kill=False)

    def _attempt(
        self, task_digest: str, source: str, code: CodeType | None, *, forgive_kill: bool
    ) -> Verdict:
        def series(tests: Tests) -> _Series:
            expected = self._outputs.get(task_digest, tests)
            return _Series(expected, self._outputs, self._settings, forgive_kill)

        base = series("base")
        task = base.expected
        view = oracle_for(task.task_id, task.entry_point).view
        job = Job(source, code, task.entry_point, view, keep_going=self._settings.test_details)
        load_s = _load_limit_s(self._settings.limits, task)
        if self._settings.base_only:
            self._finish(job, [base], load_s)
            return Verdict(verdict_of(base.failures), None)

        plus = series("plus") if code else None
        self._finish(job, [base, plus] if plus else [base], load_s)
        if base.failures and base.failures[0].test is None:
            unloadable = verdict_of(base.failures)
            return Verdict(unloadable, unloadable)
        plus = plus or series("plus")
        self._finish(job, [plus], load_s)
        return Verdict(verdict_of(base.failures), verdict_of(plus.failures))

    def _finish(self, job: Job, series: list["_Series"], load_s: float) -> None:
        """Run the first series to its end. The others share its process while nothing fails."""
        while not series[0].finished:
            runs = [Run(each.expected.inputs, each.next_test) for each in series]
            with self._launcher.start(self._sandbox, job, runs, self._interval_s) as execution:
                for each in series:
                    each.follow(execution, load_s)
                    if each.failures:
                        break


def _load_limit_s(limits: Limits, base: Expected) -> float:
    """Never less than the base tests get together, which is all that EvalPlus allows for it."""
    return min(
        limits.task_time_limit_s, max(_LOAD_LIMIT_S, sum(map(limits.for_test, base.times_s)))
    )


class _Series:
    """A sample's way through the base tests or the plus tests, in one process or several."""

    def __init__(
        self,
        expected: Expected,
        outputs: ExpectedOutputs,
        settings: JudgeSettings,
        forgive_kill: bool,
    ) -> None:
        self.expected = expected
        self.failures: list[Failure] = []
        self.next_test = 0
        self.finished = False
        self._outputs, self._settings, self._forgive_kill = outputs, settings, forgive_kill
        self._budget = Budget(settings.limits.task_time_limit_s)

    def follow(self, execution: Execution, load_s: float) -> None:
        """Follow one process until the series is finished or the process is of no more use."""
        loaded = False
        try:
            frame = execution.next_frame(Allowance(load_s, 0), Budget(load_s + 1))
            if frame != harness.LOADED:
                self._fail(execution, reported_failure(control_frame(frame)[1]), None)
                return
            loaded = True
            self._follow_tests(execution)
        except Stopped as stop:
            if isinstance(stop, Killed) and self._forgive_kill:
                raise
            self._fail(execution, stop.failure, self.next_test if loaded else None)
            self.finished |= stop.out_of_time

    def _follow_tests(self, execution: Execution) -> None:
        expected, count = self.expected, len(self.expected.times_s)
        while self.next_test < count and not self.finished:
            test = self.next_test
            limit_s = self._settings.limits.for_test(expected.times_s[test])
            encoding_s = _LARGE_VALUE_ENCODING_S if test in expected.large else max(limit_s, 1.0)
            allowance = Allowance(limit_s, encoding_s)
            execution.wait(allowance, self._budget)
            if matched := execution.skip(expected.frames, expected.starts[test]):
                end = expected.starts[test] + matched
                self.next_test = bisect_right(expected.starts, end) - 1
                if expected.starts[self.next_test] != end:
                    raise Stopped("crash", "sent part of a result")
            elif failure := self._check(execution, test, allowance):
                self._fail(execution, failure, test)
            else:
                self.next_test += 1
        self.finished = True

    def _check(self, execution: Execution, test: int, allowance: Allowance) -> Failure | None:
        frame = execution.next_frame(allowance, self._budget)
        if frame == self.expected.frame(test):
            return None
        code, content = control_frame(frame)
        if code == harness.ERROR:
            return reported_failure(content)
        got = iter([frame])
        if code == harness.DIGEST:
            # A right answer can be nine times as long: 0 takes one byte, and 0.0 takes nine.
            large = self.expected.large.get(test)
            most_bytes = max(10 * large.largest_part_bytes if large else 0, _ANY_PART_BYTES)
            got = execution.parts(content, most_bytes, allowance, self._budget)
        failure = difference(
            self.expected, test, lambda: self._outputs.parts(self.expected, test), got
        )
        if self._settings.test_details:
            for _ in got:  # the process goes on only once it has sent the whole value
                pass
        return failure

    def _fail(self, execution: Execution, failure: Failure, test: int | None) -> None:
        failure = replace(failure, test=test)
        if not self.failures:
            arguments = None if test is None else preview(self.expected.arguments(test))
            failure = replace(failure, input=arguments, output=execution.output())
        self.failures.append(failure)
        if test is not None:
            self.next_test = test + 1
        self.finished = (
            test is None
            or not self._settings.test_details
            or self.next_test == len(self.expected.times_s)
        )
