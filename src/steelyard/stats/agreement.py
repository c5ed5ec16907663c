"""How often two answers to the same item are the same: across runs, and between models."""

from collections import Counter
from collections.abc import Hashable, Sequence
from statistics import fmean

from msgspec import Struct

from steelyard.stats.intervals import Interval, share_interval

Answers = Sequence[Sequence[Hashable]]
"""For each item, the answer of each run."""


class Agreement(Struct, frozen=True):
    share: float
    """The chance that two answers to an item are the same, averaged over items."""
    interval: Interval | None
    kappa: float | None
    """1 is perfect, and 0 what chance gives. None if every answer is the same one."""
    items: int


def across_runs(answers: Answers) -> Agreement | None:
    """With Fleiss' kappa. None if no item has two runs."""
    if not (repeated := [runs for runs in answers if len(runs) > 1]):
        return None
    shares = [
        (_matches(runs, runs) - len(runs)) / (len(runs) * (len(runs) - 1)) for runs in repeated
    ]
    return _beyond_chance(shares, repeated, repeated)


def between_models(first: Answers, second: Answers) -> Agreement | None:
    """Every run of one against every run of the other, with Cohen's kappa. None for no items."""
    shares = [_matches(a, b) / (len(a) * len(b)) for a, b in zip(first, second, strict=True)]
    return _beyond_chance(shares, first, second) if shares else None


def _matches(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    theirs = Counter(second)
    return sum(theirs[answer] for answer in first)


def _beyond_chance(shares: Sequence[float], first: Answers, second: Answers) -> Agreement:
    ours, theirs = ([answer for runs in each for answer in runs] for each in (first, second))
    chance = _matches(ours, theirs) / (len(ours) * len(theirs))
    share = fmean(shares)
    kappa = (share - chance) / (1 - chance) if chance < 1 else None
    return Agreement(share, share_interval(shares), kappa, len(shares))
