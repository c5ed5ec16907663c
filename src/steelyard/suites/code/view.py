"""How the code suite is shown: the pass@k curve, and code with the test that it failed."""

from collections.abc import Iterator
from itertools import islice
from statistics import fmean

from steelyard.core.dataset import Item
from steelyard.core.jsonvalues import from_json
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import (
    Axis,
    Beside,
    Block,
    Code,
    Mark,
    Part,
    Plot,
    Point,
    Series,
    Table,
)
from steelyard.report.pages.suite_view import SuiteView
from steelyard.report.text import interval_text, number
from steelyard.stats.intervals import share_interval
from steelyard.stats.pass_at_k import pass_at_k
from steelyard.suites.code.benchmark import tests_in, verdict_in
from steelyard.suites.code.tasks import load_task
from steelyard.suites.code.verdict import TestsVerdict


class CodeView(SuiteView):
    title = "Code"

    def overview(self, opened: Opened) -> list[Part]:
        results = opened.results()
        waiting = (from_json(score.metrics) for score in results.scores())
        tasks = [list(islice(waiting, count)) for count in results.counts]
        most = min(results.counts)
        if most < 2:
            return []
        round_numbers = (step * 10**power for power in range(7) for step in (1, 2, 5))
        ks = [*(k for k in round_numbers if k < most), most]
        series = []
        for tests in tests_in(opened.benchmark.protocol["base_only"]):
            passed = [(len(task), sum(each[tests] for each in task)) for task in tasks]
            shares = {k: [pass_at_k(*each, k) for each in passed] for k in ks}
            points = [
                Point(k, fmean(each), share_interval(each), f"{tests} pass@{k}: {fmean(each):.3f}")
                for k, each in shares.items()
            ]
            series.append(Series(f"{tests} tests", points, joined=True))
        rows = [
            [
                f"pass@{k}",
                *(
                    f"{number(s.points[n].y)} ({interval_text(s.points[n].interval)})"
                    for s in series
                ),
            ]
            for n, k in enumerate(ks)
        ]
        axis = Axis("k, samples for each task", logarithmic=True, ticks=[(k, str(k)) for k in ks])
        plot = Plot(
            "The chance that one of k samples passes, with its 95% interval",
            axis,
            Axis("pass@k"),
            series,
        )
        return [Part("pass@k", [plot, Table(["k", *(each.name for each in series)], rows)])]

    def question(self, opened: Opened, item: Item) -> list[Code]:
        solution = load_task(opened.home, item.reference).canonical_solution
        texts = {"Prompt": item.input["prompt"], "Reference solution": solution}
        return [Code(title, text.strip("\n"), "python") for title, text in texts.items()]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        failure = trial["evidence"] and verdict_in(trial["evidence"]).failure
        lines = [failure.line] if failure and failure.line else []
        return [Code("Sample", trial["candidate"]["value"] or "", "python", lines)]

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        verdict = verdict_in(trial["evidence"])
        failed = {"base": verdict.base, "plus": verdict.plus}
        if verdict.plus == verdict.base:
            del failed["plus"]
        return [block for name, tests in failed.items() if tests for block in _failure(name, tests)]

    def remark(self, trial: Trial) -> str:
        failure = trial["evidence"] and verdict_in(trial["evidence"]).failure
        return str(failure) if failure else ""


def _failure(name: str, tests: TestsVerdict) -> Iterator[Block]:
    if not (failure := tests.failure):
        return
    which = "while loading" if failure.test is None else f"{name} test {failure.test}"
    line = f", on line {failure.line}" if failure.line else ""
    yield Mark(f"Failed {which}{line}: {failure.message}", "bad")
    values = {"Arguments": failure.input, "Expected": failure.expected, "Got": failure.got}
    yield Beside([Code(title, text, "python") for title, text in values.items() if text])
    if len(tests.failed_tests) > 1:
        yield f"In all, {len(tests.failed_tests):,} {name} tests failed."
    if failure.output:
        yield Code("What it printed", failure.output)
