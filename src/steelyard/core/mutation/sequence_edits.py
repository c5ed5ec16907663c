"""Mutates a sequence, whatever it holds: a list's items, or a text's characters or words."""

from collections.abc import Callable
from random import Random
from typing import TypeVar

T = TypeVar("T")
_LARGE = 200


def mutated_sequence(
    rng: Random, items: list[T], other: list[T], fresh: Callable[[], T], changed: Callable[[T], T]
) -> list[T]:
    """`other` is another sequence of its kind. Neither is altered."""
    if not items:
        return [fresh() for _ in range(rng.randint(1, 3))]
    at, gap = rng.randrange(len(items)), rng.randint(0, len(items))
    low, high = sorted((at, gap))
    match rng.randrange(20):
        case 0 | 1 | 2:
            return [*items[:at], changed(items[at]), *items[at + 1 :]]
        case 3 | 4:
            return [*items[:gap], fresh(), *items[gap:]]
        case 5:
            return [fresh(), *items] if rng.random() < 0.5 else [*items, fresh()]
        case 6:
            return [*items[:at], *items[at + 1 :]]
        case 7:
            return items[low:high] if rng.random() < 0.5 else [*items[:low], *items[high:]]
        case 8:
            return [*items[:gap], items[at], *items[gap:]]
        case 9:
            return [*items[:at], *[items[at]] * rng.randint(1, 3), *items[at:]]
        case 10:
            return [*items[:gap], *other[rng.randint(0, len(other)) :]]
        case 11:
            return [*items[:gap], *rng.choice((other, items)), *items[gap:]]
        case 12:
            return rng.choice((items[::-1], items[at:] + items[:at], rng.sample(items, len(items))))
        case 13:
            half = items[: at + 1]
            return half + half[::-1][rng.randint(0, 1) :]
        case 14:
            return _ordered(items)[:: rng.choice((1, 1, -1))]
        case 15:
            return [changed(item) if rng.random() < 0.5 else item for item in items[:_LARGE]]
        case 16:
            few = [rng.choice((fresh(), rng.choice(items))) for _ in range(rng.randint(1, 3))]
            return rng.choices(few, k=rng.randint(1, 9))
        case 17:
            swapped, to = list(items), rng.randrange(len(items))
            swapped[at], swapped[to] = items[to], items[at]
            return swapped
        case 18:
            return [fresh() for _ in range(rng.randint(0, 4))]
        case _:
            some = [fresh() for _ in range(rng.randint(3, 15))]
            size = rng.randint(16, _LARGE) if rng.random() < 0.2 else len(some)
            return rng.choices(some + items, k=size)


def _ordered(items: list[T]) -> list[T]:
    try:
        return sorted(items)  # type: ignore[type-var]
    except TypeError:
        return items
