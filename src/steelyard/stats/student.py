"""Student's t distribution, for commands that are too quick to wait for SciPy's import."""

from functools import cache
from math import exp, lgamma, log

from steelyard.stats.intervals import CONFIDENCE

_TINY = 1e-300
_MOST_TERMS = 100_000


def two_sided_p(t: float, freedom: int) -> float:
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    if not rest or not x:
        return x
    a, b = freedom / 2, 0.5
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(rest))
    # The incomplete beta function, from whichever end its continued fraction converges at.
    if x < (a + 1) / (a + b + 2):
        return front * _continued_fraction(a, b, x) / a
    return 1 - front * _continued_fraction(b, a, rest) / b


@cache
def critical_t(freedom: int) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    low, high = 1.0, 16.0
    for _ in range(50):
        middle = (low + high) / 2
        is_short = two_sided_p(middle, freedom) > 1 - CONFIDENCE
        low, high = (middle, high) if is_short else (low, middle)
    return high


def _continued_fraction(a: float, b: float, x: float) -> float:
    """By Lentz's method."""
    value, c, d = 1.0, 1.0, 0.0
    for number in range(1, _MOST_TERMS):
        m = number // 2
        top = -(a + m) * (a + b + m) if number % 2 else m * (b - m)
        term = top * x / ((a + number - 1) * (a + number))
        d, c = 1 / (1 + term * d or _TINY), 1 + term / c or _TINY
        value *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return 1 / value
