"""From each pair's scores to averages, intervals and claims. The unit of evidence is the pair."""

from collections.abc import Collection, Mapping
from math import prod
from statistics import fmean

from msgspec.structs import asdict, replace

from steelyard.stats.evidence import holm
from steelyard.stats.intervals import CONFIDENCE
from steelyard.stats.mean_ratios import (
    MeanRatio,
    arithmetic,
    cohens_d,
    combined,
    geometric,
    of_shares,
)
from steelyard.suites.pairs.static.factors import METRICS
from steelyard.suites.pairs.static.results import (
    COMPILES,
    OVERALL,
    Aggregate,
    Analysis,
    Claim,
    Estimate,
    Scores,
    has_ratio,
    oriented,
    ratio_of,
)

_Column = Mapping[str, tuple[float, float]]
"""One measure's scores, by pair."""


def analyse(
    pairs: Mapping[str, Scores],
    aggregate: Aggregate,
    equivalent: Collection[str],
    languages: tuple[str, str],
) -> Analysis:
    described = estimates(pairs, aggregate)
    proven = estimates({name: pairs[name] for name in pairs if name in equivalent}, "geometric")
    return Analysis(
        overall=described.pop(OVERALL, None),
        metrics={name: each for name, each in described.items() if name in METRICS},
        even_handed={name: each for name, each in described.items() if name not in METRICS},
        claims={name: _claim(each, languages) for name, each in proven.items()},
    )


def estimates(pairs: Mapping[str, Scores], aggregate: Aggregate) -> dict[str, Estimate]:
    """A measure that no pair has a ratio for is left out. The others share one error rate."""
    found: dict[str, Estimate] = {}
    heuristics: list[MeanRatio] = []
    for name in dict.fromkeys(name for scores in pairs.values() for name in scores):
        column = {pair: scores[name] for pair, scores in pairs.items() if name in scores}
        if ratio := _average(name, column, aggregate if name in METRICS else "geometric"):
            found[name] = _estimate(ratio, column)
            heuristics += [ratio] if name in METRICS else []
    if heuristics:
        overall = _estimate(combined(heuristics), None)
        if aggregate == "arithmetic":  # the published headline rounds each metric first
            rounded = prod(round(each.value, 2) or each.value for each in heuristics)
            overall = replace(overall, ratio=rounded ** (1 / len(heuristics)))
        found = {name: found[name] for name in METRICS if name in found} | {
            OVERALL: overall,
            **found,
        }
    corrected = holm([each.p for each in found.values()])
    return {n: replace(e, p_holm=p) for (n, e), p in zip(found.items(), corrected, strict=True)}


def _average(name: str, column: _Column, aggregate: Aggregate) -> MeanRatio | None:
    if name == COMPILES:
        return of_shares(column) if all(map(any, zip(*column.values(), strict=True))) else None
    usable = {pair: oriented(name, each) for pair, each in column.items() if has_ratio(each)}
    if not usable:
        return None
    if aggregate == "geometric":
        return geometric(usable)
    differences = [top - bottom for top, bottom in (oriented(name, s) for s in column.values())]
    return arithmetic({pair: ratio_of(name, each) for pair, each in column.items()}, differences)


def _estimate(ratio: MeanRatio, column: _Column | None) -> Estimate:
    estimate = Estimate(
        ratio=ratio.value, interval=ratio.interval, pairs=len(ratio.influence), t=ratio.t, p=ratio.p
    )
    if column is None:
        return estimate
    firsts, seconds = zip(*(column[pair] for pair in ratio.influence), strict=True)
    means = fmean(firsts), fmean(seconds)
    return replace(estimate, cohens_d=cohens_d(firsts, seconds), means=means)


def is_significant(estimate: Estimate) -> bool:
    return estimate.p_holm is not None and estimate.p_holm < 1 - CONFIDENCE


def _claim(estimate: Estimate, languages: tuple[str, str]) -> Claim:
    ahead = languages[estimate.ratio < 1] if is_significant(estimate) else None
    return Claim(**asdict(estimate), ahead=ahead)
