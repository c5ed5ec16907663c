"""The chance that at least one of k samples is right."""

from math import comb


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The unbiased estimate from `samples` tries, which must be `k` or more."""
    ways = comb(samples, k)
    return (ways - comb(samples - passed, k)) / ways
