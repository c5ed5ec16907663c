"""A benchmark's candidates in order, with intervals and ties, and against what they cost."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from steelyard.core.benchmark import Metric
from steelyard.core.errors import SteelyardError
from steelyard.core.evaluation import Runtime
from steelyard.core.versions import Version
from steelyard.core.wording import counted, listed
from steelyard.engine.browsing import Intervals, Standing
from steelyard.engine.opened import Opened
from steelyard.report.blocks import (
    Axis,
    Beside,
    Block,
    Cell,
    Field,
    Form,
    Link,
    Links,
    Part,
    Plot,
    Point,
    Series,
    Table,
)
from steelyard.report.model import Report
from steelyard.report.pages.addresses import (
    ComparisonAt,
    EvaluationAt,
    HistoryAt,
    LeaderboardAt,
)
from steelyard.report.pages.cells import Ruler, worst_first
from steelyard.report.pages.site import WORKING, Site, chosen_metric, metric_links
from steelyard.report.text import duration, interval_text, number
from steelyard.store import versions

_ROWS = 20
_TIME = "time for a trial"
_COSTS: dict[str, Callable[[Runtime], float | None]] = {
    _TIME: lambda runtime: runtime.wall_s.get("mean"),
    "cost in USD": lambda runtime: runtime.usage.get("cost_usd"),
}


def find_benchmark(site: Site, reference: str) -> Version:
    with site.browser.database.reading() as connection:
        return versions.find(connection, "benchmark", reference).version


def benchmark_tabs(benchmark: Version, metric: str, *, history: bool) -> Links:
    name = str(benchmark)
    return Links(
        "View",
        [
            Link("Leaderboard", str(LeaderboardAt(name, metric)), not history),
            Link("History", str(HistoryAt(name, metric)), history),
        ],
    )


def leaderboard_page(site: Site, address: LeaderboardAt) -> Report:
    benchmark, browser = find_benchmark(site, address.benchmark), site.browser
    board = browser.board(benchmark)
    page = partial(Report, title=str(benchmark), trail=site.trail(benchmark)[:1])
    if not board.complete:
        return page(notes=["It has no complete evaluation yet."], is_live=True)
    newest = browser.open_listed(board.complete[0])
    metrics = [each for each in newest.benchmark.metrics if board.ordered_by(each)]
    subtitle = (
        f"{site.view(newest).title} · {counted(newest.benchmark.dataset.size, 'item')} · "
        f"{counted(len(board.latest), 'candidate')}, each by its newest evaluation"
    )
    if not metrics:
        shown, pager = site.page_of(address, len(board.latest), "candidates")
        rows: list[list[Cell]] = [
            [
                Link(each.candidate, str(EvaluationAt(each.id))),
                ", ".join(f"{n} {number(v)}" for n, v in each.metrics.items()),
            ]
            for each in board.latest[shown]
        ]
        note = "There is no declared metric to rank by."
        parts = [Part("", [Table(["Candidate", "Result"], rows), *pager, note])]
        return page(subtitle=subtitle, parts=parts)
    metric = chosen_metric(metrics, address.metric)
    ordered = board.ordered_by(metric)
    shown, pager = site.page_of(address, len(ordered), "candidates", _ROWS)
    everyone = list(map(browser.open_listed, ordered[shown]))
    ranked = ranking_of(site, everyone, metric, browser.open_listed(ordered[0]), pager)
    notes = []
    if pager:
        notes.append(f"Ties are tested among the first {_ROWS}. `steelyard rank` tests them all.")
    if lacking := len(board.latest) - len(ordered):
        notes.append(f"Left out, for lack of {metric.name}: {counted(lacking, 'candidate')}.")
    tabs = [
        benchmark_tabs(benchmark, metric.name, history=False),
        *metric_links(address, metrics, metric),
    ]
    return page(
        subtitle=subtitle,
        warnings=ranked.warnings,
        parts=[Part("", tabs), *ranked.parts, Part("Compare two", _comparing(everyone))],
        notes=notes,
        is_live=ranked.is_live,
    )


def ranking_of(
    site: Site,
    everyone: Sequence[Opened],
    metric: Metric,
    best: Opened | None = None,
    more: Sequence[Block] = (),
) -> Report:
    """They come best first. Ties are tested only if the `best` of all is among them."""
    is_later_page = best is not None and best.identity != everyone[0].identity
    intervals, warnings = site.intervals(everyone)
    standings: list[Standing] | None = []
    try:
        standings = [] if is_later_page else site.browser.standings(everyone, metric)
    except SteelyardError as error:
        warnings = [f"Ties could not be tested. {error}"]
    is_live = intervals is None or standings is None
    spans = dict(zip(everyone, intervals or [{}] * len(everyone), strict=True))
    places = {everyone[each.index]: each for each in standings or ()}
    explained = (
        f"{metric.better.capitalize()} is better. A rank is one more than the number of candidates "
        "that paired tests show to be better, so overlapping intervals need not be a tie."
    )
    if metric.partial:
        explained += " Each value covers the items that its candidate has it for, and each test "
        explained += "those that both have."
    top = best if best and is_later_page else next(iter(places), everyone[0])
    table = _table(site, spans, places, metric, top, is_live=is_live)
    return Report(
        warnings=warnings,
        parts=[
            Part("", [table, *more, WORKING if is_live else explained]),
            Part("Win rates", _win_rates(site, everyone, places, metric)),
            Part("Quality against cost", list(_costs(site, spans, metric))),
        ],
        is_live=is_live,
    )


def _table(
    site: Site,
    spans: dict[Opened, Intervals],
    places: dict[Opened, Standing],
    metric: Metric,
    top: Opened,
    *,
    is_live: bool,
) -> Table:
    everyone, name = list(spans), metric.name
    ruler = Ruler((each.metrics[name], spans[each].get(name)) for each in everyone)
    is_timed = any(each.evaluation.runtime for each in everyone)
    rows = []
    for opened in places or everyone:
        value, interval, place = opened.metrics[name], spans[opened].get(name), places.get(opened)
        tied = [str(everyone[n].evaluation.candidate) for n in place.tied_with] if place else []
        runtime, own = opened.evaluation.runtime, site.name_of(opened)
        against = ComparisonAt(site.name_of(top), own)
        row: list[Cell] = [
            str(place.rank) if place else "",
            site.link(opened),
            Link(
                number(value),
                str(EvaluationAt(own, sort="" if site.is_file else worst_first(metric))),
                is_number=True,
            ),
            "" if is_live and not interval else interval_text(interval),
            ruler.bar(value, interval),
            listed(tied, 2),
            *[duration(runtime.wall_s["mean"]) if runtime else "-"] * is_timed,
            *["" if opened is top else Link("vs. top", str(against))] * (not site.is_file),
        ]
        rows.append(row)
    heading = ["Rank", "Candidate", name, "95% interval", "", "Tied with"]
    return Table([*heading, *["Time a trial"] * is_timed, *[""] * (not site.is_file)], rows)


def _win_rates(
    site: Site, everyone: Sequence[Opened], places: dict[Opened, Standing], metric: Metric
) -> list[Block]:
    if not any(place.win_rates for place in places.values()):
        return []

    def rate(row: Opened, column: Opened) -> Cell:
        if (share := places[row].win_rates.get(everyone.index(column))) is None:
            return None
        against = ComparisonAt(site.name_of(column), site.name_of(row), metric.name)
        return Link(f"{share:.1%}", str(against), is_number=True)

    rows = [[site.link(row), *(rate(row, column) for column in places)] for row in places]
    return [
        Table(["Candidate", *(str(each.evaluation.candidate) for each in places)], rows),
        "How often the row beats the column, on the items that both have. A tie is half.",
    ]


def _costs(site: Site, spans: dict[Opened, Intervals], metric: Metric) -> Iterator[Block]:
    plots = []
    for title, cost_of in _COSTS.items():
        runtimes = ((each, each.evaluation.runtime) for each in spans)
        costs = {each: cost for each, runtime in runtimes if runtime and (cost := cost_of(runtime))}
        points = [
            Point(
                cost,
                each.metrics[metric.name],
                spans[each].get(metric.name),
                tip=str(each.evaluation.candidate),
                label=str(each.evaluation.candidate) if position < 6 else "",
                to=site.link(each).to,
            )
            for position, (each, cost) in enumerate(costs.items())
        ]
        if len(points) > 1:
            axes = Axis(title, logarithmic=True, is_seconds=title == _TIME), Axis(metric.name)
            plots.append(Plot(f"{metric.name} against {title}", *axes, [Series("", points)]))
    if plots:
        yield Beside(plots)


def _comparing(everyone: Sequence[Opened]) -> list[Block]:
    if len(everyone) < 2:
        return []
    choices = [(each.evaluation.id, str(each.evaluation.candidate)) for each in everyone]
    fields = [
        Field("old", "Old", choices[1][0], choices),
        Field("new", "New", choices[0][0], choices),
    ]
    return [Form(ComparisonAt.path, fields, "Compare")]
