"""Whether a model does better in one language than in the other, on scores from 0 to 1."""

from collections.abc import Sequence

from steelyard.stats.evidence import holm
from steelyard.stats.intervals import CONFIDENCE, Interval
from steelyard.stats.paired import paired_means


def gap_between(
    first: Sequence[float], second: Sequence[float]
) -> tuple[float, Interval | None, float | None]:
    """The first mean minus the second, with its interval and p."""
    paired = paired_means(second, first)
    reach = paired.interval
    return paired.difference, reach and (max(reach[0], -1.0), min(reach[1], 1.0)), paired.p


def leaders(
    gaps: Sequence[tuple[Interval | None, float | None]], languages: Sequence[str]
) -> list[str | None]:
    """For each model's interval and p, the language that is ahead, if both show it."""
    found = []
    for (interval, _), p in zip(gaps, holm([p for _, p in gaps]), strict=True):
        low, high = interval or (0.0, 0.0)
        is_clear = p is not None and p < 1 - CONFIDENCE and not low <= 0 <= high
        found.append(languages[high < 0] if is_clear else None)
    return found


def ranged(value: float | None, interval: Interval | None, sign: str = "") -> str:
    if value is None:
        return "-"
    ends = " to ".join(f"{end:{sign}.3f}" for end in interval or ())
    return f"{value:{sign}.3f} ({ends or 'not defined'})"
