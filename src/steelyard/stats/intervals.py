"""95% intervals for a mean over items."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

Interval = tuple[float, float]

CONFIDENCE = 0.95
SEED = 20_240_601

Z = 1.959963984540054
_RESAMPLES = 10_000


def wilson(successes: float, count: int) -> Interval:
    """The score interval for a share."""
    centre = (successes + Z**2 / 2) / (count + Z**2)
    reach = Z * sqrt(successes * (count - successes) / count + Z**2 / 4) / (count + Z**2)
    return (
        0.0 if successes == 0 else centre - reach,
        1.0 if successes == count else centre + reach,
    )


def share_interval(shares: Sequence[float]) -> Interval | None:
    """For the mean of items' figures that lie between 0 and 1. None for fewer than two items."""
    if len(shares) < 2:
        return None
    counts = Counter(shares)
    if counts.keys() <= {0, 1}:
        return wilson(counts[1], len(shares))
    import numpy as np

    # Items are reweighted at random (the Bayesian bootstrap). A sample may have missed the worst
    # and the best items there are, so half an item of each joins it, as in Jeffreys' interval.
    values = np.array([0.0, 1.0, *sorted(counts)])
    sizes = np.array([0.5, 0.5, *(counts[value] for value in sorted(counts))])
    means = np.random.default_rng(SEED).dirichlet(sizes, _RESAMPLES) @ values
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    mean = sum(shares) / len(shares)
    return min(float(low), mean), max(float(high), mean)
