"""Reduces one task's plus tests to a few that catch the same samples and take the same branches."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.store.home import Home
from steelyard.suites.code.inputgen.observing import Observer, as_text
from steelyard.suites.code.judging import LocalJudge
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.shape import shape_of
from steelyard.suites.code.tasks import Task, store_task
from steelyard.suites.code.verdict import Verdict

# Listing every failure of a sample that keeps hanging would take a second for each.
_LISTING_LIMIT_S = 3.0
_MOST_STEPS = 10_000


class Reduction(Struct, frozen=True, kw_only=True):
    caught: int
    """Samples that pass the base tests and fail the plus tests, before and after."""
    verified: bool = True
    """False if no small suite caught them all again, so that the large one was kept."""


def greedy_cover(covers: Mapping[int, Collection[Hashable]], sizes: Sequence[int]) -> list[int]:
    """Tests that together cover all that any does. Of two that add as much, the smaller wins."""
    left = {test: set(covered) for test, covered in covers.items() if covered}
    chosen = []
    while left:
        chosen.append(best := min(left, key=lambda test: (-len(left[test]), sizes[test], test)))
        done = left[best]
        left = {test: rest for test, covered in left.items() if (rest := covered - done)}
    return sorted(chosen)


class Reducer:
    def __init__(self, home: Home, settings: JudgeSettings, hidden: tuple[str, ...]) -> None:
        limit_s = min(settings.limits.task_time_limit_s, _LISTING_LIMIT_S)
        limits = replace(settings.limits, task_time_limit_s=limit_s)
        self._home = home
        self._judge = LocalJudge(home, settings, hidden)
        self._lister = LocalJudge(home, replace(settings, limits=limits, test_details=True), hidden)

    def reduce(
        self, task: Task, observer: Observer, samples: Sequence[str]
    ) -> tuple[list[list[Any]], Reduction]:
        """The base tests always stay, so a sample that fails them needs no plus test."""
        shapes = {source: shape_of(source).key for source in set(samples)}
        distinct = list({shapes[source]: source for source in samples}.values())
        first_failures = {
            source: verdict.plus.failed_tests
            for source, verdict in self._verdicts(self._judge, task, distinct).items()
            if verdict.base.status == "pass" and verdict.plus and not verdict.passed
        }
        wrong = {shapes[source] for source in first_failures}
        caught = sum(shapes[source] in wrong for source in samples)
        chosen = self._cover(task, observer, first_failures)
        for tests in chosen, sorted(set(chosen).union(*first_failures.values())):
            small = replace(task, plus_input=[task.plus_input[test] for test in tests])
            again = self._verdicts(self._judge, small, first_failures)
            if not any(verdict.passed for verdict in again.values()):
                return small.plus_input, Reduction(caught=caught)
        return task.plus_input, Reduction(caught=caught, verified=False)

    def _cover(
        self, task: Task, observer: Observer, first_failures: Mapping[str, Sequence[int]]
    ) -> list[int]:
        base, plus = list(map(as_text, task.base_input)), list(map(as_text, task.plus_input))
        taken = {b for each in observer.reference(base, _MOST_STEPS) for b in each.branches}
        covers: dict[int, set[Hashable]] = {
            test: {branch for branch in each.branches if branch not in taken}
            for test, each in enumerate(observer.reference(plus, _MOST_STEPS))
        }
        for source, verdict in self._verdicts(self._lister, task, first_failures).items():
            for test in (*first_failures[source], *(verdict.plus or verdict.base).failed_tests):
                covers[test].add(source)
        return greedy_cover(covers, list(map(len, plus)))

    def _verdicts(
        self, judge: LocalJudge, task: Task, sources: Collection[str]
    ) -> dict[str, Verdict]:
        digest = store_task(self._home, task).digest
        return {source: judge.judge(digest, source, shape_of(source).code) for source in sources}
