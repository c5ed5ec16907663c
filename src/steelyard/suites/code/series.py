"""Follows a sample through one series of tests, and checks each output."""

from bisect import bisect_right

from msgspec.structs import replace

from steelyard.process.watch import Allowance, Budget
from steelyard.suites.code import harness
from steelyard.suites.code.comparison import difference, preview
from steelyard.suites.code.execution import (
    Execution,
    Killed,
    Stopped,
    control_frame,
    reported_failure,
)
from steelyard.suites.code.expected import Expected, ExpectedOutputs
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.verdict import Failure

_LARGE_VALUE_ENCODING_S = 60.0
_ANY_PART_BYTES = 2 << 20


class Series:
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
        self.same_bytes = True
        """Whether every output so far was encoded just as the expected one."""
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
            encoding_s = max(limit_s, _LARGE_VALUE_ENCODING_S if test in expected.large else 1.0)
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
        self.same_bytes = False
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
