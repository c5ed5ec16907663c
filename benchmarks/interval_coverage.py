"""How often intervals cover the true difference, and equal candidates are called different."""

import numpy as np
from measuring import print_table

from steelyard.stats.paired import paired_means

SIZES = (20, 164, 2000)
SIMULATIONS = 2000


def binary(chance, items, gain):
    """Half of the items are the same for both candidates, as easy and hard items are."""
    shared, own = chance.random(items), chance.random((2, items))
    old, new = np.where(chance.random(items) < 0.5, shared, own)
    return (old < 0.7) * 1.0, (new < 0.7 + gain) * 1.0, gain


def skewed(chance, items, gain):
    """Log-normal, with a factor for each item that both candidates share."""
    difficulty = chance.lognormal(0, 0.7, items)
    old, new = difficulty * chance.lognormal(0, 0.7, (2, items))
    return old, new * (1 + 5 * gain), 5 * gain * np.exp(0.49)


def penalised(chance, items, gain):
    """Small errors, and a penalty of 100 for the one item in ten that fails."""
    rates = np.array([[0.1], [0.1 + gain]])
    errors = chance.exponential(1, (2, items))
    old, new = np.where(chance.random((2, items)) < rates, 100, errors)
    return old, new, 99 * gain


KINDS = (binary, skewed, penalised)


def simulate(kind, items, gain, simulations):
    """The share of intervals that cover the truth, and of pairs that are called different."""
    chance, covered, different = np.random.default_rng(items), 0, 0
    for _ in range(simulations):
        old, new, truth = kind(chance, items, gain)
        estimate = paired_means(old.tolist(), new.tolist())
        low, high = estimate.interval
        covered += low <= truth <= high
        different += estimate.p < 0.05 and not low <= 0 <= high
    return covered / simulations, different / simulations


def main():
    rows = []
    for kind in KINDS:
        for items in SIZES:
            equal, unequal = (simulate(kind, items, gain, SIMULATIONS) for gain in (0, 0.1))
            shares = (f"{share:.1%}" for share in (equal[0], unequal[0], equal[1]))
            rows.append([kind.__name__, f"{items:,}", *shares])
    heading = [
        "Metric",
        "Items",
        "Covered, equal",
        "Covered, unequal",
        "False alarms",
    ]
    print_table(heading, rows)


if __name__ == "__main__":
    main()
