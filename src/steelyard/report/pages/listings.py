"""The lists of benchmarks and of evaluations."""

from collections.abc import Sequence

from steelyard.core.wording import counted
from steelyard.engine.inspecting import is_abandoned
from steelyard.report.blocks import Cell, Link, Links, Part, Table
from steelyard.report.model import Report
from steelyard.report.pages.addresses import (
    BenchmarksAt,
    EvaluationAt,
    EvaluationsAt,
    HistoryAt,
    LeaderboardAt,
)
from steelyard.report.pages.cells import marked
from steelyard.report.pages.site import Site
from steelyard.report.text import number, when
from steelyard.store import catalogue
from steelyard.store.catalogue import Brief

_RECENT = 6
_NOTHING_YET = (
    "Nothing has been evaluated yet. Results show here as soon as `steelyard run`, "
    "`steelyard code evaluate`, `steelyard programs run` or `steelyard pairs run` starts."
)


def benchmarks_page(site: Site, address: BenchmarksAt) -> Report:
    with site.browser.database.reading() as connection:
        activity = catalogue.activity(connection)
        shown, pager = site.page_of(address, len(activity), "benchmarks")
        newest = catalogue.briefs_of(connection, [each.newest for each in activity[shown]])
        recent = _as_they_stand(site, catalogue.briefs(connection, _RECENT))
    rows: list[list[Cell]] = [
        [
            Link(brief.benchmark, str(LeaderboardAt(brief.benchmark))),
            each.evaluations,
            Link(brief.candidate, str(EvaluationAt(brief.id))),
            when(brief.created),
            Link("History", str(HistoryAt(brief.benchmark))),
        ]
        for each, brief in zip(activity[shown], newest, strict=False)
    ]
    if not rows:
        return Report(title="Benchmarks", notes=[_NOTHING_YET], is_live=True)
    total = sum(each.evaluations for each in activity)
    everything = Links(counted(total, "evaluation"), [Link("See all", str(EvaluationsAt()))])
    return Report(
        title="Benchmarks",
        parts=[
            Part(
                "", [Table(["Benchmark", "Evaluations", "Latest", "When (UTC)", ""], rows), *pager]
            ),
            Part("Recent evaluations", [_table(recent), everything]),
        ],
        is_live=any(each.state == "running" for each in recent),
    )


def evaluations_page(site: Site, address: EvaluationsAt) -> Report:
    with site.browser.database.reading() as connection:
        shown, pager = site.page_of(address, catalogue.count(connection), "evaluations")
        briefs = _as_they_stand(site, catalogue.briefs(connection, site.rows, shown.start))
    return Report(
        title="Evaluations",
        parts=[Part("", [_table(briefs), *pager] if briefs else [_NOTHING_YET])],
        is_live=not briefs or any(each.state == "running" for each in briefs),
    )


def _as_they_stand(site: Site, briefs: Sequence[Brief]) -> list[Brief]:
    return [
        each._replace(state="incomplete")
        if each.state == "running" and is_abandoned(site.browser.database, each.id)
        else each
        for each in briefs
    ]


def _table(briefs: Sequence[Brief]) -> Table:
    return Table(
        ["Candidate", "Benchmark", "State", "Result", "When (UTC)"],
        [
            [
                Link(each.candidate, str(EvaluationAt(each.id))),
                Link(each.benchmark, str(LeaderboardAt(each.benchmark))),
                marked(each.state),
                ", ".join(f"{name} {number(v)}" for name, v in list(each.metrics.items())[:2]),
                when(each.created),
            ]
            for each in briefs
        ],
    )
