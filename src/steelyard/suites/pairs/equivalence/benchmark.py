"""The check as a benchmark: an item is a pair's given inputs, and its answer is the two sides."""

from collections.abc import Sequence
from functools import cache

import msgspec

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.jsonvalues import to_json
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary, outcomes
from steelyard.process import sandbox
from steelyard.store.home import Home
from steelyard.suites.pairs.corpus import Side
from steelyard.suites.pairs.equipment import Tools
from steelyard.suites.pairs.equivalence.examining import examine
from steelyard.suites.pairs.equivalence.subjects import Given
from steelyard.suites.pairs.equivalence.verdicts import REVISION, VERDICTS, Rule
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.workshop import Workshop

_DECLARED = Declaration(needs=Needs(timeout_s=None), revision=REVISION)


def check_benchmark(name: str, items: Sequence[Item], rule: Rule) -> Benchmark:
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=run_both_sides,
        reducer=share_equivalent,
        protocol=msgspec.to_builtins(rule),
        metrics=[Metric("equivalent", "higher", "equivalent", optional=True, partial=True)],
    )


@_DECLARED
def run_both_sides(request: EvaluationInput) -> ItemResult:
    """The evidence is a `Finding`, with the `key` of the pair's content."""
    workshop, languages = _equipment(to_json(request.context.settings))
    sides = msgspec.convert(request.candidate.value["sides"], list[Side])
    finding = examine(
        workshop,
        list(zip(languages, sides, strict=True)),
        msgspec.convert(request.item.input, Given),
        msgspec.convert(request.context.protocol, Rule),
    )
    decided = finding.verdict != "unverified"
    return ItemResult(
        outcome=finding.verdict,
        metrics={"equivalent": int(finding.verdict == "equivalent")} if decided else {},
        evidence=msgspec.to_builtins(finding) | {"key": request.candidate.value["key"]},
    )


@cache
def _equipment(text: str) -> tuple[Workshop, Sequence[Language]]:
    """A worker keeps its workshop, which has found the toolchains."""
    tools = msgspec.json.decode(text, type=Tools)
    sandbox.require(tools.sandbox)
    return tools.workshop(Home()), tools.languages


@_DECLARED
def share_equivalent(request: ReductionInput) -> Summary:
    """Of the pairs that were decided, since a missing toolchain is no score."""
    results = [item.result for item in outcomes(request)]
    counts = {verdict: sum(each.outcome == verdict for each in results) for verdict in VERDICTS}
    decided = len(results) - counts["unverified"]
    return Summary(
        metrics={"equivalent": counts["equivalent"] / decided} if decided else {},
        annotations={"pairs": counts, "flagged": sum(bool(r.evidence["flags"]) for r in results)},
        evidence={"verdicts": {each.evidence["key"]: each.outcome for each in results}},
    )
