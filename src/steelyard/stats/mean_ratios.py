"""Averages of the ratios between paired scores, with 95% intervals over the items."""

from collections.abc import Mapping, Sequence
from math import exp, fsum, log, sqrt
from statistics import fmean
from typing import NamedTuple

from steelyard.stats.intervals import Interval
from steelyard.stats.paired import paired_means
from steelyard.stats.student import critical_t, two_sided_p

_ROUNDING = 1e-12


class MeanRatio(NamedTuple):
    """One item, or items that all agree, give no interval and no test."""

    value: float
    interval: Interval | None
    t: float | None
    p: float | None
    influence: Mapping[str, float]
    """How far each item moves the logarithm of the value."""


def geometric(scores: Mapping[str, tuple[float, float]]) -> MeanRatio:
    """Of first over second, which must both be positive. The paired t is on their logarithms."""
    logs = {item: log(first) - log(second) for item, (first, second) in scores.items()}
    centre = fmean(logs.values())
    return _from_influence(centre, {item: (x - centre) / len(logs) for item, x in logs.items()})


def arithmetic(ratios: Mapping[str, float], differences: Sequence[float]) -> MeanRatio:
    """The paired t is on the differences of the scores, so it need not agree with the interval."""
    mean, count = fmean(ratios.values()), len(ratios)
    moves = {item: (ratio - mean) / count for item, ratio in ratios.items()}
    error = _standard_error(list(moves.values()))
    reach = error and critical_t(count - 1) * error
    interval = (max(mean - reach, 0), mean + reach) if reach else None
    gap = fmean(differences)
    t, p = _test(gap, _standard_error([(each - gap) / count for each in differences]), count)
    influence = {item: move / mean if mean else 0 for item, move in moves.items()}
    return MeanRatio(mean, interval, t, p, influence)


def of_shares(passed: Mapping[str, tuple[float, float]]) -> MeanRatio:
    """First share over second, for scores of 0 or 1. Neither may be 0. The test is McNemar's."""
    firsts, seconds = zip(*passed.values(), strict=True)
    top, bottom = fsum(firsts), fsum(seconds)
    influence = {item: first / top - second / bottom for item, (first, second) in passed.items()}
    ratio = _from_influence(log(top) - log(bottom), influence)
    return ratio._replace(t=None, p=paired_means(seconds, firsts).p)


def combined(ratios: Sequence[MeanRatio]) -> MeanRatio:
    """Their geometric mean. An item counts once, however many of them it has a part in."""
    influence: dict[str, float] = {}
    for ratio in ratios:
        for item, move in ratio.influence.items():
            influence[item] = influence.get(item, 0) + move / len(ratios)
    return _from_influence(fmean(log(ratio.value) for ratio in ratios), influence)


def cohens_d(firsts: Sequence[float], seconds: Sequence[float]) -> float | None:
    """The difference of the means, over the pooled sample deviation."""
    means, count = (fmean(firsts), fmean(seconds)), len(firsts)
    squares = fsum((x - m) ** 2 for m, xs in zip(means, (firsts, seconds), strict=True) for x in xs)
    deviation = sqrt(squares / (2 * count - 2)) if count > 1 else 0
    return (means[0] - means[1]) / deviation if deviation > _ROUNDING else None


def _from_influence(centre: float, influence: Mapping[str, float]) -> MeanRatio:
    count, error = len(influence), _standard_error(list(influence.values()))
    reach = error and min(critical_t(count - 1) * error, 100)
    interval = (exp(centre - reach), exp(centre + reach)) if reach else None
    return MeanRatio(exp(centre), interval, *_test(centre, error, count), influence)


def _standard_error(moves: Sequence[float]) -> float | None:
    count = len(moves)
    error = sqrt(fsum(move**2 for move in moves) * count / (count - 1)) if count > 1 else 0
    return error if error > _ROUNDING else None


def _test(mean: float, error: float | None, count: int) -> tuple[float | None, float | None]:
    return (mean / error, two_sided_p(mean / error, count - 1)) if error else (None, None)
