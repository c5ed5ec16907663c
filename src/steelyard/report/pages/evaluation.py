"""One evaluation: its figures, what went wrong, and its items."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from math import isnan

from msgspec.structs import replace

from steelyard.core.jsonvalues import to_json
from steelyard.core.results import MOST_TAGS
from steelyard.core.wording import counted
from steelyard.engine.browsing import Intervals
from steelyard.engine.opened import Opened, Selection
from steelyard.report.blocks import (
    Bar,
    Block,
    Cell,
    Field,
    Form,
    Link,
    Links,
    Mark,
    Part,
    Progress,
    Table,
    Tile,
    Tiles,
)
from steelyard.report.evaluations import runtime_line
from steelyard.report.model import Report
from steelyard.report.pages.account import provenance_of, what_did_not, what_ran
from steelyard.report.pages.addresses import EvaluationAt, HistoryAt, ItemAt
from steelyard.report.pages.cells import preview, worst_first
from steelyard.report.pages.site import WORKING, Site
from steelyard.report.pages.suite_view import as_code
from steelyard.report.text import interval_text, number, when

MOST_TILES = 24

_MOST_FIGURES = 10
_MOST_OUTCOMES = 15
_MOST_CHOICES = 100
_PREVIEW_CHARACTERS = 38


def evaluation_page(site: Site, address: EvaluationAt) -> Report:
    opened = site.open(address.id)
    evaluation, address = opened.evaluation, replace(address, id=site.name_of(opened))
    intervals, warnings = site.intervals([opened]) if opened.is_complete else ([], [])
    overview, changes = site.overview(opened), site.changes(None, opened)
    top: list[Block] = [Progress(opened.finished, evaluation.trials)]
    top += [Mark(evaluation.waiting, "unsure")] if evaluation.waiting else []
    if opened.is_complete:
        top = [metric_tiles(opened, intervals[0] if intervals else None)]
        top += [runtime_line(evaluation.runtime)] if evaluation.runtime else []
    items = Part("Items", _items(site, opened, address))
    about = [
        Part("Against the other toolchain", changes.blocks if changes else []),
        *(overview if overview is not None else [Part("", [WORKING])]),
        Part("Outcomes", list(_outcomes(opened, address))),
        Part("By tag", _by_tag(site, opened, address)),
    ]
    # Whoever has narrowed or turned the list of items is looking at that.
    is_browsing = address != EvaluationAt(address.id)
    history = HistoryAt(str(evaluation.benchmark), candidate=evaluation.candidate.name)
    more = Links("See also", [Link("History of this candidate", str(history))] * opened.is_complete)
    return Report(
        title=f"{evaluation.candidate} on {evaluation.benchmark}",
        subtitle=f"{site.view(opened).title} · {what_ran(opened)} · {when(evaluation.created)} UTC",
        trail=site.trail(evaluation.benchmark),
        warnings=[*(what_did_not(opened) if evaluation.state != "running" else ()), *warnings],
        parts=[
            Part("", top),
            *([items, *about] if is_browsing else [*about, items]),
            Part("What the reducer added", _annotations(opened), folded=True),
            Part("Provenance", [provenance_of(opened)], folded=True),
            Part("", [more]),
        ],
        is_live=evaluation.state == "running" or intervals is None or overview is None,
    )


def metric_tiles(opened: Opened, intervals: Intervals | None) -> Tiles:
    def note(name: str) -> str:
        if intervals is None:
            return "working out its interval"
        return f"95% interval {interval_text(intervals[name])}" if name in intervals else ""

    shown = list(opened.metrics.items())[:MOST_TILES]
    return Tiles([Tile(name, number(value), note(name)) for name, value in shown])


def _annotations(opened: Opened) -> list[Block]:
    summary = opened.evaluation.summary
    if summary is None or opened.benchmark.evaluator.is_built_in:
        return []
    rest = dict(list(summary.metrics.items())[MOST_TILES:])
    fields = {
        "More metrics": rest,
        "Annotations": summary.annotations,
        "Evidence": summary.evidence,
    }
    return [as_code(title, _start_of(value)) for title, value in fields.items() if value]


def _start_of(value: object, depth: int = 0) -> object:
    """A summary may list every item."""
    if isinstance(value, list) and depth < 3:
        rest = [f"and {len(value) - 100:,} more"] * (len(value) > 100)
        return [*(_start_of(each, depth + 1) for each in value[:100]), *rest]
    if isinstance(value, dict) and depth < 3:
        kept = {key: _start_of(each, depth + 1) for key, each in islice(value.items(), 100)}
        return kept | ({"...": f"and {len(value) - 100:,} more"} if len(value) > 100 else {})
    return value


def _outcomes(opened: Opened, address: EvaluationAt) -> Iterator[Block]:
    index, start = opened.index, EvaluationAt(address.id)
    kinds = (
        ("Outcome", index.outcomes.counts, "outcome"),
        ("Failure of the candidate", index.failures.counts, "failure"),
    )
    for title, counts, field in kinds:
        total = max(opened.finished, sum(counts.values()))
        rows: list[list[Cell]] = [
            [
                Link(name, str(replace(start, **{field: name}))),
                count,
                f"{count / total:.1%}",
                Bar(None, 0, count / total),
            ]
            for name, count in islice(counts.items(), _MOST_OUTCOMES)
        ]
        if rows:
            yield Table([title, "Trials", "Share", ""], rows)
        if len(counts) > _MOST_OUTCOMES:
            yield f"These are the most common of {len(counts):,}."


def _by_tag(site: Site, opened: Opened, address: EvaluationAt) -> list[Block]:
    index, view = opened.index, site.view(opened)
    if not index.tags or not view.figures_by_tag:
        return []
    names = list(index.figures)[:_MOST_FIGURES]
    rows: list[list[Cell]] = [
        [
            Link(tag, str(EvaluationAt(address.id, tag=tag))),
            len(index.tagged(tag)),
            *map(index.means_of(tag).get, names),
        ]
        for tag in sorted(index.tags[:MOST_TAGS])
    ]
    blocks: list[Block] = [
        Table(["Tag", "Items", *(view.figure_title(opened, name) for name in names)], rows)
    ]
    if len(index.tags) > MOST_TAGS:
        blocks.append(f"These are the most common of {len(index.tags):,} tags.")
    return blocks


def _items(site: Site, opened: Opened, address: EvaluationAt) -> list[Block]:
    index, view = opened.index, site.view(opened)
    known = (m for m in opened.benchmark.metrics if m.item_metric in index.figures)
    sort = next(map(worst_first, known), "") if site.is_file else address.sort
    found = opened.select(
        Selection(address.text.strip(), address.outcome, address.failure, address.tag, sort)
    )
    shown, pager = site.page_of(
        address, len(found), "items" + ", the worst first" * bool(site.is_file and sort)
    )
    positions = found[shown].tolist()
    names = list(index.figures)[:_MOST_FIGURES]
    columns = [index.figures[name][positions].tolist() for name in names]
    items = opened.items(positions)
    is_single = index.size == opened.evaluation.trials and opened.has_trials
    previews = is_single and not opened.benchmark.evaluator.is_built_in
    answers = opened.answer_starts(positions) if previews else {}
    rows: list[list[Cell]] = [
        [
            Link(item.id, str(ItemAt(address.id, position))),
            _outcome(index.outcomes.among(index.trials_of(position))) if opened.has_trials else "",
            *(None if isnan(figure) else figure for figure in figures),
            *map(_preview, (to_json(item.input), answers.get(position, "")) if previews else ()),
        ]
        for position, item, *figures in zip(positions, items, *columns, strict=True)
    ]
    heading: list[str | Link] = [
        "Item",
        "Outcome",
        *(_sorting(address, name, view.figure_title(opened, name)) for name in names),
        *(("Input", "Output") if previews else ()),
    ]
    count = [] if pager else [counted(len(found), "item") + "." if rows else "No item matches."]
    return [_filter(opened, address), Table(heading, rows), *pager, *count]


def _outcome(outcomes: Sequence[str | None]) -> str:
    names = [each or "not scored yet" for each in outcomes]
    if len(names) == 1:
        return names[0]
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common(4))


def _preview(text: str) -> str:
    return preview(text, _PREVIEW_CHARACTERS)


def _sorting(address: EvaluationAt, name: str, title: str) -> Link:
    arrow = {name: " ↑", f"-{name}": " ↓"}.get(address.sort, "")
    to = replace(address, sort=f"-{name}" if address.sort == name else name, page=1)
    return Link(title + arrow, str(to), bool(arrow))


def _filter(opened: Opened, address: EvaluationAt) -> Form:
    index = opened.index
    fields = [Field("id", "", address.id), Field("sort", "", address.sort)]
    fields.append(Field("text", "Search ids, inputs and outputs", address.text))
    for name, known in (
        ("outcome", index.outcomes.names),
        ("failure", index.failures.names),
        ("tag", index.tags),
    ):
        value = getattr(address, name)
        if names := sorted({*known[:_MOST_CHOICES], value} - {""}):
            choices = [("", "Any"), *((each, each) for each in names)]
            fields.append(Field(name, name.capitalize(), value, choices))
    return Form(address.path, fields, "Filter")
