"""The ratio of two means of shares on the same items, with its 95% interval."""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from steelyard.stats.intervals import CONFIDENCE, SEED
from steelyard.stats.ratios import Ratio

_RESAMPLES = 10_000


def ratio_of_shares(first: Sequence[float], second: Sequence[float]) -> Ratio | None:
    """First over second, or None if the second is 0. One item gives no interval."""
    if not any(second):
        return None
    value = fsum(first) / fsum(second)
    if len(first) < 2:
        return Ratio(value, None)
    import numpy as np

    # As in `share_interval`: half an item that only the one side gets right joins the sample.
    counts: Counter[tuple[float, float]] = Counter(zip(first, second, strict=True))
    pairs = sorted(counts)
    sizes = [0.5, 0.5, *(counts[pair] for pair in pairs)]
    weights = np.random.default_rng(SEED).dirichlet(sizes, _RESAMPLES)
    means = weights @ np.array([(1.0, 0.0), (0.0, 1.0), *pairs])
    low, high = np.quantile(means[:, 0] / means[:, 1], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Ratio(value, (min(float(low), value), max(float(high), value)))
