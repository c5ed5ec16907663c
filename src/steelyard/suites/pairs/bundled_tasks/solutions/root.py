import math


def root(n):
    if n < 0:
        raise ValueError("n must not be negative")
    return math.isqrt(n)
