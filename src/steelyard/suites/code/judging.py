"""Gives one sample its verdict."""

from contextlib import suppress
from types import CodeType

from steelyard.store.home import Home
from steelyard.suites.code.execution import (
    Job,
    Killed,
    Launcher,
    Run,
)
from steelyard.suites.code.expected import Expected, ExpectedOutputs
from steelyard.suites.code.oracles import oracle_for
from steelyard.suites.code.series import Series
from steelyard.suites.code.settings import JudgeSettings, Limits
from steelyard.suites.code.tasks import Tests
from steelyard.suites.code.verdict import Failure, Verdict, verdict_of

_LOAD_LIMIT_S = 10.0
_LONGEST_INTERVAL_S = 0.01
_SHORTEST_INTERVAL_S = 0.001


class LocalJudge:
    """Judges in this process's own fork servers. For one thread, which must outlive it."""

    def __init__(self, home: Home, settings: JudgeSettings, hidden: tuple[str, ...]) -> None:
        limits = settings.limits
        self._settings = settings
        self._sandbox, self._launcher = settings.sandbox_for(home, hidden), Launcher()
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
        def series(tests: Tests) -> Series:
            expected = self._outputs.get(task_digest, tests)
            return Series(expected, self._outputs, self._settings, forgive_kill)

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

    def _finish(self, job: Job, series: list[Series], load_s: float) -> None:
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
