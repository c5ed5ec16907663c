"""A benchmark's results over time, with the changes that are real."""

from collections.abc import Sequence
from functools import partial
from math import isclose
from typing import NamedTuple

from msgspec.structs import replace

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.results import MetricComparison
from steelyard.core.wording import counted, listed
from steelyard.engine.browsing import Board, Intervals
from steelyard.engine.opened import Opened
from steelyard.report.blocks import (
    SIGNS,
    Axis,
    Block,
    Cell,
    Field,
    Form,
    Link,
    Mark,
    Part,
    Plot,
    Point,
    Series,
    Table,
)
from steelyard.report.model import Report
from steelyard.report.pages.account import commit_of
from steelyard.report.pages.addresses import ComparisonAt, HistoryAt
from steelyard.report.pages.cells import marked, verdict_of
from steelyard.report.pages.leaderboard import benchmark_tabs, find_benchmark
from steelyard.report.pages.site import WORKING, Site, chosen_metric, metric_links
from steelyard.report.text import interval_text, number, when

_ROWS = 20
_EVERY_CANDIDATE = "@"  # which no name holds
_MOST_CHOICES = 50
_METHOD = (
    "Each evaluation is compared with the one before it, item by item. The tests on this page are "
    "corrected together, so a mark is unlikely to be luck."
)


class _Step(NamedTuple):
    opened: Opened
    intervals: Intervals
    before: Opened | None
    found: MetricComparison | None
    verdict: Mark | None


def history_page(site: Site, address: HistoryAt) -> Report:
    benchmark = find_benchmark(site, address.benchmark)
    board = site.browser.board(benchmark)
    page = partial(Report, title=f"History of {benchmark}", trail=site.trail(benchmark))
    declared = (
        site.browser.open_listed(board.complete[0]).benchmark.metrics if board.complete else []
    )
    if not (metrics := [each for each in declared if each.name in board.metrics]):
        return page(notes=["No complete evaluation has a declared metric to follow."])
    metric, candidate = chosen_metric(metrics, address.metric), _candidate(board, address)
    # One without the metric, as a run with fewer samples lacks pass@10, is no change in it.
    briefs = board.having(metric, candidate)
    lacking = len(board.by_name.get(candidate, board.complete)) - len(briefs)
    shown, pager = site.page_of(address, len(briefs), "evaluations, newest first", _ROWS)
    # The one before the page's first is what that is compared with.
    newest_first = briefs[shown.start : shown.stop + 1]
    everyone = [site.browser.open_listed(each) for each in reversed(newest_first)]
    intervals, warnings = site.intervals(everyone)
    found: list[MetricComparison] | None = []
    try:
        found = site.browser.steps(everyone, metric) if len(everyone) > 1 else []
    except SteelyardError as error:
        warnings = [f"Changes could not be tested. {error}"]
    steps = _steps(site, everyone, intervals, found or [])[-_ROWS:]
    is_live = intervals is None or found is None
    tabs = [
        benchmark_tabs(benchmark, metric.name, history=True),
        *metric_links(address, metrics, metric),
        *_choosing(board, replace(address, candidate=candidate)),
    ]
    blocks = [_plot(site, steps, metric), _table(site, steps, metric), *pager]
    return page(
        verdict=_verdict(steps, found[-1], metric, is_all=not pager) if found else None,
        warnings=warnings,
        parts=[Part("", [*tabs, *blocks, WORKING if is_live else _METHOD])],
        notes=[f"Left out, for lack of {metric.name}: {counted(lacking, 'evaluation')}."]
        * bool(lacking),
        is_live=is_live,
    )


def _candidate(board: Board, address: HistoryAt) -> str:
    """By default the one that ran last, if it has a past of its own."""
    if not address.candidate:
        newest = board.complete[0].candidate_name
        return newest if len(board.by_name[newest]) > 1 else _EVERY_CANDIDATE
    if address.candidate != _EVERY_CANDIDATE and address.candidate not in board.by_name:
        raise InputError(f"{address.benchmark} has no complete evaluation of {address.candidate}.")
    return address.candidate


def _choosing(board: Board, address: HistoryAt) -> list[Block]:
    if len(board.by_name) < 2:
        return []
    names = dict.fromkeys(
        [_EVERY_CANDIDATE, *list(board.by_name)[:_MOST_CHOICES], address.candidate]
    )
    choices = [(name, "All candidates" if name == _EVERY_CANDIDATE else name) for name in names]
    hidden = [Field("benchmark", "", address.benchmark), Field("metric", "", address.metric)]
    return [
        Form(
            address.path,
            [*hidden, Field("candidate", "Follow", address.candidate, choices)],
            "Show",
        )
    ]


def _steps(
    site: Site,
    everyone: Sequence[Opened],
    intervals: Sequence[Intervals] | None,
    found: Sequence[MetricComparison],
) -> list[_Step]:
    steps = []
    for n, opened in enumerate(everyone):
        before = everyone[n - 1] if n else None
        change = found[n - 1] if n and found else None
        verdict = verdict_of(change) if change else None
        if change and change.missing:  # no item has a partial metric in both
            verdict = Mark("no item in common", "unsure")
        if before:
            verdict = _suites_verdict(site, before, opened, verdict)
        steps.append(_Step(opened, intervals[n] if intervals else {}, before, change, verdict))
    return steps


def _suites_verdict(site: Site, old: Opened, new: Opened, verdict: Mark | None) -> Mark | None:
    """A suite's own gate takes the place of the metric's `verdict`."""
    try:
        own = site.changes(old, new)
    except InputError:  # as when it gates on times, and these are from two machines
        return verdict
    if own and own.regressions:
        return Mark(f"worse: {listed(own.regressions, 2)}", "bad")
    if own and own.improvements:
        return Mark(f"better: {listed(own.improvements, 2)}", "good")
    return (
        marked("inconclusive" if own.unsettled or own.says_nothing else "same") if own else verdict
    )


def _is_real(step: _Step) -> bool:
    return step.verdict is not None and step.verdict.tone in ("good", "bad")


def _verdict(
    steps: Sequence[_Step], first_to_last: MetricComparison, metric: Metric, *, is_all: bool
) -> Mark:
    overall, where = verdict_of(first_to_last), "" if is_all else " on this page"
    if not (real := list(filter(_is_real, steps))):
        if overall.tone in ("good", "bad"):
            text = f"No one step{where} is a real change, but overall {metric.name} is"
            return Mark(f"{text} {overall.text}.", overall.tone)
        return Mark(f"No change in {metric.name}{where} is shown to be real.", "plain")
    last = real[-1]
    assert last.verdict
    evaluation, commit = last.opened.evaluation, commit_of(last.opened)
    since = f"{evaluation.candidate}{f', commit {commit}' if commit else ''}"
    return Mark(
        f"The last real change{where} came with {since}, on {when(evaluation.created)}: "
        f"{last.verdict.text}. From first to last, {metric.name} is {overall.text}.",
        last.verdict.tone,
    )


def _plot(site: Site, steps: Sequence[_Step], metric: Metric) -> Plot:
    points = [
        Point(
            n,
            step.opened.metrics[metric.name],
            step.intervals.get(metric.name),
            tip=f"{step.opened.evaluation.candidate}: {number(step.opened.metrics[metric.name])}",
            label=SIGNS[step.verdict.tone] if step.verdict and _is_real(step) else "",
            to=site.link(step.opened).to,
            tone=step.verdict.tone if step.verdict and _is_real(step) else "plain",
        )
        for n, step in enumerate(steps, 1)
    ]
    axis = Axis("evaluation, oldest first", ticks=[(n, str(n)) for n in range(1, len(steps) + 1)])
    title = f"{metric.name} with its 95% interval. {metric.better.capitalize()} is better."
    return Plot(title, axis, Axis(metric.name), [Series("", points, joined=True)])


def _table(site: Site, steps: Sequence[_Step], metric: Metric) -> Table:
    rows: list[list[Cell]] = []
    for n, (opened, intervals, before, found, verdict) in enumerate(steps, 1):
        value, change = opened.metrics.get(metric.name), ""
        if found and found.candidate is not None and found.baseline is not None:
            is_rounding = isclose(found.candidate, found.baseline, rel_tol=1e-12)
            change = number(0 if is_rounding else found.candidate - found.baseline, "+")
        against = before and ComparisonAt(before.evaluation.id, opened.evaluation.id, metric.name)
        rows.append(
            [
                n,
                site.link(opened),
                commit_of(opened),
                when(opened.evaluation.created),
                value,
                interval_text(intervals[metric.name]) if metric.name in intervals else "",
                Link(change or "compare", str(against), is_number=True) if against else None,
                verdict or "",
            ]
        )
    heading = ["#", "Candidate", "Commit", "When (UTC)", metric.name, "95% interval"]
    return Table([*heading, "Change", "Verdict"], rows[::-1])
