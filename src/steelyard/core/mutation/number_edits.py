"""Mutates integers and floats."""

import math
from collections.abc import Sequence
from random import Random

_USUAL_MOST = 100_000


def mutated_int(rng: Random, value: int, constants: Sequence[float]) -> int:
    match rng.randrange(14):
        case 0 | 1:
            return value + rng.choice((-2, -1, -1, 1, 1, 2))
        case 2:
            return -value
        case 3:
            return rng.choice((-1, 0, 0, 1, 1, 2))
        case 4 | 5:
            return rng.randint(-3, 12)
        case 6:
            return int(rng.choice(constants)) + rng.choice((-1, 0, 0, 1))
        case 7:
            return rng.randint(-30, 130)
        case 8:
            return value // rng.choice((2, 3, 10))
        case 9:
            return rng.randint(0, 2 * abs(value) + 1) * (-1 if value < 0 else 1)
        case 10:
            power: int = rng.choice((2, 3, 10, rng.randint(2, 30))) ** rng.randint(1, 6)
            return min(power, _USUAL_MOST) + rng.choice((-1, 0, 0, 1))
        case 11:
            return rng.randint(0, 10 ** rng.randint(2, 5)) * rng.choice((1, 1, -1))
        case 12 if abs(value) < _USUAL_MOST:
            return value * rng.choice((2, 3, 5, 10))
        case _:
            return value + rng.randint(-10, 10)


def mutated_float(rng: Random, value: float, constants: Sequence[float]) -> float:
    """Always finite, and with few digits, so that no test turns on the last bit of a sum."""
    if not math.isfinite(value):
        value = 0.0
    match rng.randrange(9):
        case 0:
            result = -value
        case 1:
            result = rng.choice((0, 1, -1, 0.5, -0.5))
        case 2:
            result = rng.choice(constants) + rng.choice((0, 0, 0.1, -0.1, 0.001, -0.001))
        case 3:
            result = int(value) + rng.choice((0, 0.5, -0.5))
        case 4:
            result = value * rng.choice((0.1, 0.5, 2, 10))
        case 5:
            result = mutated_int(rng, int(value), constants)
        case 6:
            result = round(rng.uniform(-10, 10), rng.randint(1, 3))
        case _:
            result = value + round(rng.uniform(-1, 1), rng.randint(1, 3))
    result = float(f"{result:.9g}") + 0.0  # the sum turns -0.0 into 0.0
    return result if math.isfinite(result) else value
