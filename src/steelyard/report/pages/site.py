"""What every page is made from."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, NamedTuple

from msgspec.structs import replace

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.wording import listed
from steelyard.engine.browsing import Browser, Intervals
from steelyard.engine.opened import Opened
from steelyard.engine.plan import StoredBenchmark
from steelyard.report.blocks import Block, Link, Links, Part
from steelyard.report.pages.addresses import BenchmarksAt, EvaluationAt, LeaderboardAt
from steelyard.report.pages.suite_view import Changes, SuiteView

WORKING = "This is being worked out, and will show here. It is done only once."


class Estimated(NamedTuple):
    intervals: list[Intervals] | None
    warnings: list[str]


class Site:
    """The viewer's. Only what is in the store can be opened."""

    rows = 25
    is_file = False
    costs: Sequence[str] = ()
    margin: float | None = None

    def __init__(self, browser: Browser, view_of: Callable[[StoredBenchmark], SuiteView]) -> None:
        self.browser, self._view_of = browser, view_of

    def open(self, reference: str) -> Opened:
        return self.browser.open(reference)

    def name_of(self, opened: Opened) -> str:
        """What `open` takes."""
        return opened.evaluation.id

    def view(self, opened: Opened) -> SuiteView:
        return self._view_of(opened.benchmark)

    def link(self, opened: Opened) -> Link:
        return Link(str(opened.evaluation.candidate), str(EvaluationAt(self.name_of(opened))))

    def trail(self, benchmark: object) -> list[Link]:
        name = str(benchmark)
        return [Link("Benchmarks", str(BenchmarksAt())), Link(name, str(LeaderboardAt(name)))]

    def intervals(self, everyone: Sequence[Opened]) -> Estimated:
        """A reducer that cannot be run here costs only the intervals."""
        try:
            return Estimated(self.browser.intervals(everyone), [])
        except SteelyardError as error:
            return Estimated([{} for _ in everyone], [f"There are no intervals. {error}"])

    def overview(self, opened: Opened) -> list[Part] | None:
        view = self.view(opened)
        if type(view).overview is SuiteView.overview or not (
            opened.is_complete and opened.has_trials
        ):
            return []
        key = "overview", opened.identity
        return self.browser.derived.get(key, list[Part], lambda: view.overview(opened))

    def changes(self, old: Opened | None, new: Opened) -> Changes | None:
        view = self.view(new)
        if type(view).changes is SuiteView.changes or not new.is_complete:
            return None
        key = "changes", old and old.identity, new.identity
        kind: Any = Changes | None
        found: Changes | None = self.browser.derived.waited_for(
            key, kind, lambda: view.changes(old, new)
        )
        return found

    def page_of(
        self, address: Any, total: int, noun: str, rows: int = 0
    ) -> tuple[slice, list[Block]]:
        """Which of `total` rows an address shows, and the way to the others."""
        rows = rows or self.rows
        last = max(ceil(total / rows), 1)
        page = min(address.page, last)
        shown = slice((page - 1) * rows, min(page * rows, total))
        if last == 1:
            return shown, []
        label = f"{shown.start + 1:,} to {shown.stop:,} of {total:,} {noun}"
        if self.is_file:
            return shown, [f"These are {label}. `steelyard view` has the rest."]
        steps = {"First": 1, "Previous": page - 1, "Next": page + 1, "Last": last}
        links = [
            Link(text, str(replace(address, page=number)))
            for text, number in steps.items()
            if number != page and 1 <= number <= last
        ]
        return shown, [Links(label, links)]


def chosen_metric(metrics: Sequence[Metric], name: str) -> Metric:
    for metric in metrics:
        if name in ("", metric.name):
            return metric
    raise InputError(f"There is no metric {name}. Choose from {listed([m.name for m in metrics])}.")


def metric_links(address: Any, metrics: Sequence[Metric], chosen: Metric) -> list[Block]:
    links = [
        Link(m.name, str(replace(address, metric=m.name, page=1)), m == chosen) for m in metrics
    ]
    return [Links("Metric", links)] if len(links) > 1 else []
