"""How static measures are shown: ratios by metric and by category."""

from collections.abc import Mapping
from math import exp

import msgspec

from steelyard.core.dataset import Item
from steelyard.core.results import MOST_TAGS
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Block, Cell, Code, Mark, Part, Table
from steelyard.report.pages.cells import Ruler
from steelyard.report.pages.suite_view import SuiteView
from steelyard.report.text import interval_text
from steelyard.suites.pairs.sides_view import sides_as_code
from steelyard.suites.pairs.static.benchmark import Measured, Rule
from steelyard.suites.pairs.static.results import Analysis, Claim, Estimate, has_ratio, ratio_of


class StaticView(SuiteView):
    title = "Paired programs"
    figures_by_tag = False

    def figure_title(self, opened: Opened, name: str) -> str:
        return f"ln {name}" if _is_logarithm(opened, name) else name

    def overview(self, opened: Opened) -> list[Part]:
        assert opened.evaluation.summary
        analysis = msgspec.convert(opened.evaluation.summary.evidence, Analysis)
        first, _ = _titles(opened)
        reading = f"A ratio above 1 favours {first}, and intervals are over pairs."
        described = (
            f"{reading} These figures only describe the pairs. The metrics above Overall are "
            "heuristics, which count patterns in the text."
        )
        claims: list[Block] = [_ratios(analysis.claims), f"{reading} A claim rests on these alone."]
        none = "No pair has been shown to be equivalent, so nothing is claimed. Run `pairs check`."
        return [
            Part("Ratios by metric", [_ratios(analysis.estimates), described]),
            Part("Over the equivalent pairs", claims if analysis.claims else [none]),
            Part("Ratios by category", _by_category(opened)),
        ]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        return sides_as_code(trial["candidate"]["value"]["sides"])

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        measured = msgspec.convert(trial["evidence"], Measured)
        rows: list[list[Cell]] = [
            [name, *scores, ratio_of(name, scores) if has_ratio(scores) else None]
            for name, scores in measured.scores.items()
        ]
        problems = [
            Mark(f"{each.file} is {each.kind}: {each.reason}", "bad") for each in measured.problems
        ]
        return [*problems, Table(["Measure", *_titles(opened), "Ratio"], rows)]


def _titles(opened: Opened) -> list[str]:
    return [each.title for each in msgspec.convert(opened.benchmark.protocol, Rule).languages]


def _is_logarithm(opened: Opened, name: str) -> bool:
    rule = opened.benchmark.protocol
    return rule["aggregate"] != "arithmetic" or name not in rule["metrics"]


def _ratios(estimates: Mapping[str, Estimate]) -> Table:
    ruler = Ruler(((each.ratio, each.interval) for each in estimates.values()), 1, logarithmic=True)
    claims = any(isinstance(each, Claim) for each in estimates.values())
    rows: list[list[Cell]] = [
        [
            name,
            each.ratio,
            interval_text(each.interval),
            ruler.bar(each.ratio, each.interval),
            each.pairs,
            *([each.ahead or "neither is shown to be"] if isinstance(each, Claim) else []),
        ]
        for name, each in estimates.items()
    ]
    return Table(["Measure", "Ratio", "95% interval", "", "Pairs", *["Ahead"] * claims], rows)


def _by_category(opened: Opened) -> list[Block]:
    index = opened.index
    if not (tags := sorted(index.tags[:MOST_TAGS])):
        return []

    def ratio(name: str, tag: str) -> float | None:
        mean = index.means_of(tag)[name]
        return exp(mean) if mean is not None and _is_logarithm(opened, name) else mean

    rows: list[list[Cell]] = [[name, *(ratio(name, tag) for tag in tags)] for name in index.figures]
    rows.append(["Pairs", *(len(index.tagged(tag)) for tag in tags)])
    return [Table(["Measure", *tags], rows)]
