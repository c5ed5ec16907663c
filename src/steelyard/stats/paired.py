"""The difference between two candidates on the same items: its 95% interval and its p-value."""

from collections.abc import Sequence
from math import exp, fsum, hypot, isclose, lgamma, log, sqrt
from typing import NamedTuple

from steelyard.stats.intervals import CONFIDENCE, SEED, Interval, Z
from steelyard.stats.student import critical_t, two_sided_p

_RESAMPLES = 2000
_MOST_BLOCKS = 2000
_RESAMPLES_AT_ONCE = 250
_LEAST_USABLE_RESAMPLES = 0.9
_ROUNDING = 1e-13
_UPPER = (1 + CONFIDENCE) / 2


class Estimate(NamedTuple):
    difference: float
    interval: Interval | None
    p: float | None
    spread: float | None
    """The standard deviation of one item's difference."""
    method: str


def paired_means(old: Sequence[float], new: Sequence[float]) -> Estimate:
    """For the mean of new minus old. One item gives no interval."""
    differences = [
        0.0 if isclose(before, after, rel_tol=_ROUNDING) else after - before
        for before, after in zip(old, new, strict=True)
    ]
    count = len(differences)
    if count < 2:
        return Estimate(differences[0], None, None, None, "one item")
    constant = isclose(min(differences), max(differences), rel_tol=1000 * _ROUNDING)
    mean = differences[0] if constant else fsum(differences) / count
    spread = 0.0 if constant else _deviation(differences, mean)
    values = {*old, *new}
    if constant or len(values) <= 2:
        # Resampling cannot show how often an item might go the other way, but counting can.
        gains, losses = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
        reach = max(values) - min(values) or abs(old[0]) or 1.0
        low, high = _tango(gains, losses, count)
        share = (gains - losses) / count
        interval = mean + (low - share) * reach, mean + (high - share) * reach
        return Estimate(mean, interval, _sign_test(gains, losses), spread, "exact McNemar")
    return Estimate(mean, *_around_mean(differences, mean, spread), spread, "paired t")


def mean_interval(values: Sequence[float]) -> Interval | None:
    """None for values that are all alike, which say nothing of how far another might lie."""
    if isclose(min(values), max(values), rel_tol=1000 * _ROUNDING):
        return None
    mean = fsum(values) / len(values)
    return _around_mean(values, mean, _deviation(values, mean))[0]


def _deviation(values: Sequence[float], mean: float) -> float:
    """`hypot` neither overflows nor underflows where the squares would."""
    return hypot(*(each - mean for each in values)) / sqrt(len(values) - 1)


def _around_mean(values: Sequence[float], mean: float, spread: float) -> tuple[Interval, float]:
    error = spread / sqrt(len(values))
    reach, p = _student(mean, error, len(values) - 1)
    low, high = _bootstrap_t(values, mean)
    # Student's interval is too short on the long side of a skew, the bootstrap's with heavy tails.
    return (mean - max(reach, high * error), mean + max(reach, -low * error)), p


def from_resamples(
    old: float, new: float, resampled: Sequence[float | None], items: int
) -> Estimate:
    """For any statistic, given its difference on paired resamples of the items."""
    difference, method = new - old, "resampled reducer"
    usable = sorted(each for each in resampled if each is not None)
    if items < 2 or len(usable) < max(_LEAST_USABLE_RESAMPLES * len(resampled), 2):
        return Estimate(difference, None, None, None, method)
    if usable[-1] - usable[0] <= _ROUNDING * max(abs(old), abs(new)):
        # It is the same whichever items are drawn, just as if every item had moved alike.
        return paired_means([old] * items, [new] * items)._replace(method=method)
    centre = fsum(usable) / len(usable)
    error = _deviation(usable, centre) * sqrt(items / (items - 1))
    reach, p = _student(difference, error, min(items, len(usable)) - 1)
    tail = int((1 - _UPPER) * len(usable))
    interval = min(difference - reach, usable[tail]), max(difference + reach, usable[-1 - tail])
    return Estimate(difference, interval, p, error * sqrt(items), method)


def _student(mean: float, error: float, freedom: int) -> tuple[float, float]:
    """The half-width of the interval, and the two-sided p-value."""
    return critical_t(freedom) * error, two_sided_p(mean / error, freedom)


def _bootstrap_t(differences: Sequence[float], mean: float) -> Interval:
    """The 2.5% and 97.5% points of the studentised mean. Many items are resampled in blocks."""
    import numpy as np

    chance = np.random.default_rng(SEED)
    # Sorted, so that the order of the items has no say. Their scale has none either.
    values = np.sort(np.array(differences, np.float64)) - mean
    values /= np.abs(values).max() or 1
    if len(values) > _MOST_BLOCKS:
        blocks = chance.permutation(len(values)) % _MOST_BLOCKS
        values = np.bincount(blocks, values).astype(np.float64)
    studentised = []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = values[chance.integers(len(values), size=(_RESAMPLES_AT_ONCE, len(values)))]
        errors = drawn.std(axis=1, ddof=1) / sqrt(len(values))
        varied = errors > 1e-9 * np.abs(values).max()
        studentised.append(drawn.mean(axis=1)[varied] / errors[varied])
    low, high = np.quantile(np.concatenate(studentised), [1 - _UPPER, _UPPER])
    return float(low), float(high)


def _sign_test(gains: int, losses: int) -> float:
    """The exact two-sided test that a changed item is as likely to gain as to lose."""
    changed = gains + losses
    all_ways = lgamma(changed + 1) - changed * log(2)
    tail = (
        exp(all_ways - lgamma(fewer + 1) - lgamma(changed - fewer + 1))
        for fewer in range(min(gains, losses) + 1)
    )
    return min(2 * fsum(tail), 1.0)


def _tango(gains: int, losses: int, count: int) -> Interval:
    """Tango's score interval for the difference between two paired shares."""

    def rejected(difference: float) -> bool:
        b = (2 * count - gains + losses) * difference - gains - losses
        c = -losses * difference * (1 - difference)
        losing = (sqrt(max(b * b - 8 * count * c, 0)) - b) / (4 * count)
        variance = count * (2 * losing + difference * (1 - difference))
        return (gains - losses - count * difference) ** 2 > Z**2 * variance

    def edge(outside: float) -> float:
        inside = (gains - losses) / count
        for _ in range(60):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if rejected(middle) else (middle, outside)
        return inside

    return edge(-1.0), edge(1.0)
