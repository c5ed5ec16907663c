"""Two evaluations: the differences with their intervals, and the items behind them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError
from steelyard.core.results import Comparison, MetricComparison
from steelyard.core.wording import counted, listed
from steelyard.engine.comparing import require_same_benchmark
from steelyard.engine.index import Positions
from steelyard.engine.opened import Opened
from steelyard.report.blocks import Block, Cell, Link, Links, Mark, Part, Table
from steelyard.report.comparisons import comparison_report
from steelyard.report.model import Report
from steelyard.report.pages.account import gaps_in_short, provenance_of, what_ran
from steelyard.report.pages.addresses import ComparisonAt, ItemPairAt
from steelyard.report.pages.cells import Ruler, verdict_of
from steelyard.report.pages.site import WORKING, Site, metric_links
from steelyard.report.pages.suite_view import Changes
from steelyard.report.text import interval_text, number

_NO_METRIC = (
    "The benchmark declares no metric that the old evaluation has. "
    "Give it `metrics=[Metric(name=..., better=...)]`, and rescore both."
)


class Moved(NamedTuple):
    """The items that moved the most come first."""

    broken: Positions
    fixed: Positions


class Contrast(NamedTuple):
    old: Opened
    new: Opened
    metrics: dict[str, MetricComparison]
    changes: Changes | None
    address: ComparisonAt

    @property
    def comparison(self) -> Comparison:
        size = self.new.benchmark.dataset.size
        return Comparison(self.old.evaluation, self.new.evaluation, size, self.metrics)

    @property
    def regressions(self) -> list[str]:
        return [*self.comparison.regressions, *(self.changes.regressions if self.changes else ())]

    @property
    def title(self) -> str:
        return f"{self.old.evaluation.candidate} → {self.new.evaluation.candidate}"

    @property
    def paired(self) -> list[Metric]:
        """The metrics that items can be fixed and broken on."""
        both = self.old.index.figures.keys() & self.new.index.figures.keys()
        metrics = self.new.benchmark.metrics
        return [m for m in metrics if m.name in self.metrics and m.item_metric in both]

    @property
    def telling(self) -> Metric | None:
        """The first of them that regressed, or else the first."""
        worse = self.comparison.regressions
        return min(self.paired, key=lambda metric: metric.name not in worse, default=None)

    @property
    def says_nothing(self) -> bool:
        return self.changes.says_nothing if self.changes else not self.metrics

    @property
    def verdict(self) -> Mark:
        def named(verdict: str) -> list[str]:
            return [name for name, each in self.metrics.items() if each.verdict == verdict]

        own = self.changes or Changes([])
        if self.regressions:
            return Mark(f"Regression in {listed(self.regressions)}", "bad")
        if self.says_nothing:
            return Mark("Not compared, as there is nothing to compare them on", "unsure")
        if better := [*named("better"), *own.improvements]:
            return Mark(f"Better in {listed(better)}, and no regression is shown", "good")
        if unsettled := [*named("inconclusive"), *own.unsettled]:
            return Mark(f"No regression is shown. Inconclusive: {listed(unsettled)}", "unsure")
        return Mark("No regression: the same, within the margin", "even")


def contrast_of(site: Site, old: Opened, new: Opened) -> Contrast | None:
    """Of two complete evaluations. None while it is being worked out."""
    require_same_benchmark(old, new)
    metrics: dict[str, MetricComparison] | None = {}
    # A suite's own gate knows its threshold and its noise, so it takes the metrics' place.
    changes = site.changes(old, new)
    declared = () if changes else new.benchmark.metrics
    if site.costs or any(not m.optional or m.name in old.metrics for m in declared):
        metrics = site.browser.comparison(old, new, site.costs, site.margin)
    address = ComparisonAt(site.name_of(old), site.name_of(new))
    return None if metrics is None else Contrast(old, new, metrics, changes, address)


@lru_cache(16)
def moved(old: Opened, new: Opened, metric: Metric, tag: str = "") -> Moved:
    before, after = (each.index.figures[str(metric.item_metric)] for each in (old, new))
    among = new.index.tagged(tag) if tag else np.arange(len(after))
    gains = (after[among] - before[among]) * (1 if metric.better == "higher" else -1)
    sides = (np.flatnonzero(gains < 0), np.flatnonzero(gains > 0))
    return Moved(*(among[each[np.argsort(-abs(gains[each]), kind="stable")]] for each in sides))


def comparison_page(site: Site, address: ComparisonAt) -> Report:
    old, new = site.open(address.old), site.open(address.new)
    trail = site.trail(new.evaluation.benchmark)
    for each in old, new:
        if not each.is_complete:
            state = f"{each.evaluation.candidate} is {each.evaluation.state}"
            raise InputError(f"{state}, so it has no score. Compare them once it is complete.")
    if (contrast := contrast_of(site, old, new)) is None:
        return Report(title="Comparing", trail=trail, notes=[WORKING], is_live=True)
    plain = comparison_report(contrast.comparison)
    chosen = next((m for m in contrast.paired if m.name == address.metric), contrast.telling)
    items: list[Part] = []
    if chosen:
        address = replace(address, metric=chosen.name)
        items = [
            Part("Items that changed", _changed(site, contrast, chosen, address)),
            Part("By tag", _by_tag(site, contrast, chosen, address)),
        ]
    else:
        shown, pager = site.page_of(address, new.index.size, "items")
        positions = range(new.index.size)[shown]
        links = [
            [Link(item.id, str(ItemPairAt(address.old, address.new, position)))]
            for position, item in zip(positions, new.items(positions), strict=True)
        ]
        items = [Part("Side by side", [Table(["Item"], links), *pager])]
    sides = {"Old": old, "New": new}
    swapped = Link("Swap old and new", str(ComparisonAt(address.new, address.old)))
    return Report(
        title=contrast.title,
        subtitle=f"{site.view(new).title} · {counted(new.index.size, 'item')}",
        trail=trail,
        verdict=contrast.verdict,
        warnings=plain.warnings,
        parts=[
            Part("", [*metric_blocks(site, contrast), "\n".join(plain.notes)]),
            *items,
            Part("What ran", [_ran_table(site, sides), Links("Or", [swapped])]),
            *(
                Part(f"Provenance, {s.lower()}", [provenance_of(each)], folded=True)
                for s, each in sides.items()
            ),
        ],
    )


def _ran_table(site: Site, sides: dict[str, Opened]) -> Table:
    rows: list[list[Cell]] = [
        [side, site.link(each), what_ran(each), gaps_in_short(each)] for side, each in sides.items()
    ]
    return Table(["", "Candidate", "What ran", "What did not"], rows)


def metric_blocks(site: Site, contrast: Contrast) -> list[Block]:
    heading = ["Metric", "Verdict", "Old", "New", "Difference", "95% interval", "", "p"]
    rows = [
        [name, *_metric_cells(site, contrast, found), *_counts(contrast, name)]
        for name, found in contrast.metrics.items()
    ]
    blocks: list[Block] = [Table([*heading, "Broken", "Fixed"], rows)]
    if contrast.changes:
        return [*blocks, *contrast.changes.blocks]
    return blocks if rows else [_NO_METRIC]


def _metric_cells(site: Site, contrast: Contrast, found: MetricComparison) -> list[Cell]:
    verdict, difference = verdict_of(found), number(found.difference, "+")
    if found.is_in_other_units:
        figure = site.view(contrast.new).figure_title(contrast.new, str(found.measured_in))
        difference += f" in {figure}"
    reach = max(map(abs, [*(found.interval or ()), found.difference or 0]))
    return [
        verdict,
        found.baseline,
        found.candidate,
        difference,
        interval_text(found.interval, "+"),
        Ruler([(reach, (-reach, reach))], 0).bar(found.difference, found.interval, verdict.tone),
        "-" if found.p is None else f"{found.p:.2g}",
    ]


def _counts(contrast: Contrast, name: str) -> list[Cell]:
    """Of the items that were broken, and of those that were fixed."""
    metric = next((each for each in contrast.paired if each.name == name), None)
    if metric is None:
        return [None, None]
    cells: list[Cell] = []
    for show, positions in moved(contrast.old, contrast.new, metric)._asdict().items():
        address = replace(contrast.address, metric=name, show=show)
        size = len(positions)
        cells.append(Link(f"{size:,}", str(address), is_number=True) if size else 0)
    return cells


def _changed(site: Site, contrast: Contrast, metric: Metric, address: ComparisonAt) -> list[Block]:
    lists = moved(contrast.old, contrast.new, metric, address.tag)._asdict()
    show = address.show or (
        "broken" if len(lists["broken"]) or not len(lists["fixed"]) else "fixed"
    )
    tabs = [
        Link(f"{len(each):,} {name}", str(replace(address, show=name, page=1)), name == show)
        for name, each in lists.items()
    ]
    tabs += [Link("With any tag", str(replace(address, tag="", page=1)))] * bool(address.tag)
    shown, pager = site.page_of(address, len(lists[show]), f"{show} items")
    table = changed_table(site, contrast, metric, lists[show][shown].tolist(), show)
    return [
        *metric_links(address, contrast.paired, metric),
        Links(f"Tagged {address.tag}" if address.tag else "Show", tabs),
        table if table.rows else f"No item was {show} on {metric.name}.",
        *pager,
    ]


def changed_table(
    site: Site, contrast: Contrast, metric: Metric, positions: list[int], show: str
) -> Table:
    old, new, name = contrast.old, contrast.new, str(metric.item_metric)
    before, after = (each.index.figures[name][positions].tolist() for each in (old, new))
    items = (new if new.has_trials else old).items(positions)

    def outcomes(position: int) -> Iterator[str]:
        for each in old, new:
            seen = each.index.outcomes.among(each.index.trials_of(position))
            yield listed(list(dict.fromkeys(filter(None, seen))), 2) or "-"

    rows = [
        [
            Link(item.id, str(ItemPairAt(contrast.address.old, contrast.address.new, position))),
            a,
            b,
            *outcomes(position),
        ]
        for position, item, a, b in zip(positions, items, before, after, strict=True)
    ]
    figure = site.view(new).figure_title(new, name)
    return Table(
        [f"{show.capitalize()} item", f"Old {figure}", "New", "Old outcome", "New outcome"], rows
    )


def _by_tag(site: Site, contrast: Contrast, metric: Metric, address: ComparisonAt) -> list[Block]:
    by_tag = contrast.metrics[metric.name].by_tag
    if not by_tag:
        return []
    ruler = Ruler(((each.candidate - each.baseline, None) for each in by_tag.values()), 0)
    rows: list[list[Cell]] = [
        [
            Link(tag, str(replace(address, tag=tag, show="", page=1))),
            each.items,
            each.baseline,
            each.candidate,
            number(each.candidate - each.baseline, "+"),
            ruler.bar(each.candidate - each.baseline, None),
        ]
        for tag, each in by_tag.items()
    ]
    figure = site.view(contrast.new).figure_title(contrast.new, str(metric.item_metric))
    note = "These describe the tags that moved the most. They test nothing."
    return [Table(["Tag", "Items", f"Old {figure}", "New", "Difference", ""], rows), note]
