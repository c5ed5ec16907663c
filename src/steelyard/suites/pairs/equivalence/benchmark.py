"""The check as a benchmark: an item is a pair's given inputs, and its answer is the two sides."""

from collections.abc import Sequence

import msgspec

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary, outcomes
from steelyard.suites.pairs.corpus import Side
from steelyard.suites.pairs.equipment import equipped, versions_in
from steelyard.suites.pairs.equivalence.examining import examine
from steelyard.suites.pairs.equivalence.subjects import Given
from steelyard.suites.pairs.equivalence.verdicts import REVISION, VERDICTS, Rule, tools_key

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
    """The evidence is a `Finding`, with a `key`: those of its content and its tools."""
    workshop, languages = equipped(request.context.settings)
    sides = msgspec.convert(request.candidate.value["sides"], list[Side])
    finding = examine(
        workshop,
        list(zip(languages, sides, strict=True)),
        msgspec.convert(request.item.input, Given),
        msgspec.convert(request.context.protocol, Rule),
    )
    tools = tools_key(languages, [versions_in(workshop, each) for each in languages])
    key = f"{request.candidate.value['key']}/{tools}"
    decided = finding.verdict != "unverified"
    return ItemResult(
        outcome=finding.verdict,
        metrics={"equivalent": int(finding.verdict == "equivalent")} if decided else {},
        evidence=msgspec.to_builtins(finding) | {"key": key},
    )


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
