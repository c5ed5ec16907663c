"""Reports on comparisons and rankings."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from steelyard.core import results
from steelyard.core.results import MetricComparison
from steelyard.core.wording import counted, listed
from steelyard.report.blocks import Table
from steelyard.report.evaluations import runtime_line
from steelyard.report.model import Report
from steelyard.report.text import interval_text, number

_MAIN_FIELDS = ("baseline", "candidate", "difference", "interval", "p", "verdict")


def comparison_report(comparison: results.Comparison) -> Report:
    old, new, metrics = comparison.old, comparison.new, comparison.metrics
    heading = ["metric", "old", "new", "difference", "95% interval", "p", "Cohen's d", "verdict"]
    tables = [Table(heading, [[name, *_cells(each)] for name, each in metrics.items()])]
    tables += [_tag_table(each) for each in metrics.values() if each.by_tag][:1]
    fields = {name: asdict(each) for name, each in metrics.items()}
    return Report(
        title=(
            f"{old.candidate} -> {new.candidate} on {new.benchmark}, "
            f"{counted(comparison.items, 'item')}"
        ),
        tables=tables,
        warnings=list(_warnings(comparison)),
        notes=list(_notes(comparison)),
        document={
            "metrics": {
                name: {key: each.pop(key) for key in _MAIN_FIELDS} for name, each in fields.items()
            },
            "details": fields,
            "regressions": comparison.regressions,
            "old": {"evaluation": old.id, "candidate": str(old.candidate), "runtime": old.runtime},
            "new": {"evaluation": new.id, "candidate": str(new.candidate), "runtime": new.runtime},
        },
    )


def _cells(each: MetricComparison) -> list[Any]:
    effect = " ".join(
        filter(None, ("" if each.cohens_d is None else f"{each.cohens_d:+.2f}", each.effect))
    )
    p = None if each.p is None else f"{each.p:.2g}"
    verdict = "missing" if each.missing else each.verdict
    return [
        each.baseline,
        each.candidate,
        number(each.difference, "+"),
        interval_text(each.interval, "+"),
        p,
        effect or None,
        verdict,
    ]


def _tag_table(each: MetricComparison) -> Table:
    return Table(
        ["tag", "items", f"old {each.measured_in}", "new", "difference"],
        [
            [tag, t.items, t.baseline, t.candidate, number(t.candidate - t.baseline, "+")]
            for tag, t in each.most_moved_tags.items()
        ],
    )


def _warnings(comparison: results.Comparison) -> Iterator[str]:
    for name, each in comparison.metrics.items():
        if each.shared_items == 0:
            yield f"No item has {name} in both evaluations."
        elif each.missing:
            side = "old" if each.baseline is None else "new"
            yield f"The {side} evaluation has no {name}."
        if each.caveat:
            yield f"{name} was compared through the reducer, as {each.caveat}."
    if comparison.slower:
        yield f"The programs' own gate fails {listed(comparison.slower)}. `report` has its figures."
    machines = [each.provenance.get("machine") for each in (comparison.old, comparison.new)]
    if machines[0] != machines[1] and comparison.old.runtime:
        yield "These ran on different machines, so their times and memory do not compare."


def _notes(comparison: results.Comparison) -> Iterator[str]:
    for name, each in comparison.metrics.items():
        if each.is_in_other_units:
            yield f"{name}: the difference is in the mean of {each.measured_in}."
        if each.shared_items and each.win_rate is not None:
            yield (
                f"{name}: over the {counted(each.shared_items, 'item')} that both have it for, "
                f"the new one's win rate is {each.win_rate:.1%}."
            )
        if each.verdict == "same":
            yield f"{name}: the interval lies within the margin of {number(each.margin)}."
        elif each.items_needed:
            yield f"{name}: about {each.items_needed:,} items would settle it."
        for what, items in ("fixed", each.fixed), ("broken", each.broken):
            if items:
                yield f"{name}: {len(items):,} {what}: {listed(items)}."
    for side, evaluation in ("Old", comparison.old), ("New", comparison.new):
        if evaluation.runtime:
            yield f"{side}: {runtime_line(evaluation.runtime)}"


def ranking_report(ranking: results.Ranking) -> Report:
    rows: list[Any] = [
        [p.rank, str(p.evaluation.candidate), p.value, p.evaluation.id[:8], listed(p.tied_with, 4)]
        for p in ranking.places
    ]
    heading = ["rank", "candidate", ranking.metric, "evaluation", "cannot be told apart from"]
    if any(place.win_rate is not None for place in ranking.places):
        heading.insert(3, "win rate")
        for row, place in zip(rows, ranking.places, strict=True):
            row.insert(3, None if place.win_rate is None else f"{place.win_rate:.1%}")
    places = [
        {
            "rank": place.rank,
            "candidate": str(place.evaluation.candidate),
            "evaluation": place.evaluation.id,
            "value": place.value,
            "tied_with": place.tied_with,
            "win_rate": place.win_rate,
        }
        for place in ranking.places
    ]
    left_out = f"Left out, for lack of {ranking.metric}: {listed(ranking.left_out)}."
    return Report(
        title=ranking.benchmark,
        tables=[Table(heading, rows)],
        warnings=[left_out] if ranking.left_out else [],
        document={"benchmark": ranking.benchmark, "metric": ranking.metric, "ranking": places},
    )
