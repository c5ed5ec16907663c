"""How much a set of differences shows."""

from collections.abc import Sequence
from math import ceil, inf

from steelyard.stats.intervals import Z

_Z_POWER = 0.8416212335729143  # for a chance of 80%
_EFFECTS = ((0.2, "negligible"), (0.5, "small"), (0.8, "medium"), (inf, "large"))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected for their number. A test that could not be made stays None, and does not count."""
    ordered = sorted((p, number) for number, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, number) in enumerate(ordered):
        corrected[number] = highest = max(highest, min((len(ordered) - rank) * p, 1.0))
    return corrected


def effect_label(cohens_d: float) -> str:
    return next((label for bound, label in _EFFECTS if abs(cohens_d) < bound), "large")


def items_needed(difference: float, error: float, margin: float, items: int) -> int | None:
    """About how many items would show this difference to be real, or to be within the margin.

    `error` is the standard error with the `items` at hand.
    """
    gap = max(abs(difference), margin - abs(difference))
    if not gap or not (needed := items * ((Z + _Z_POWER) * error / gap) ** 2) < 1e12:
        return None
    needed = max(needed, 1.2 * items)
    step = 10 ** max(len(str(ceil(needed))) - 2, 0)
    return int(ceil(needed / step) * step)
