"""The ratio of two programs' times, with an interval that allows for noise and for peeking."""

from collections.abc import Sequence
from math import exp, fsum, inf, log, log1p, pi, sqrt
from statistics import fmean, median
from typing import NamedTuple

from steelyard.core.results import Verdict
from steelyard.stats.intervals import CONFIDENCE, Interval
from steelyard.stats.student import critical_t

_TRIMMED = 0.2
_FIRST_LOOK, _LOOKS_GROW_BY = 6, 1.5
# Of the 5% of error, this share is spread over the looks that may end a run early.
_SHARE_FOR_LOOKS = 0.4
# A median's variance is this many times a mean's.
_MEDIAN_TO_MEAN = pi / 2
# This share of the rounds' variance is taken to last a whole run, so that no number of rounds
# averages it away: a noisy machine also differs from one hour to the next.
_LASTING_NOISE = 0.05
_MOST_UNSEEN_NOISE = 2.0


class Ratio(NamedTuple):
    """New over old."""

    value: float
    interval: Interval | None

    def verdict(self, threshold: float) -> Verdict:
        """`worse` is growth beyond the threshold that noise does not explain."""
        low, high = self.interval or (0.0, inf)
        if self.value > 1 + threshold and low > 1:
            return "worse"
        if self.value < 1 - threshold and high < 1:
            return "better"
        return "same" if 1 - threshold <= low and high <= 1 + threshold else "inconclusive"


def look_number(rounds: int) -> int | None:
    """Which look at the data comes after this many rounds, if one does."""
    look, due = 1, _FIRST_LOOK
    while due < rounds:
        look, due = look + 1, round(due * _LOOKS_GROW_BY)
    return look if due == rounds else None


class Stopping(NamedTuple):
    """When interleaved rounds have said enough."""

    threshold: float
    precision: float
    """An interval that reaches no further than this from its ratio is enough, whatever it says."""
    comparisons: int = 1
    """How many share the error rate."""

    def early(self, old: Sequence[float], new: Sequence[float]) -> Ratio | None:
        """The answer, if this is a round at which to look and it is precise enough."""
        if not (look := look_number(len(old))):
            return None
        # These shares add up to 1, however many looks there are.
        ratio = self._ratio(old, new, _SHARE_FOR_LOOKS / (look * (look + 1)))
        assert ratio.interval
        low, high = ratio.interval
        reach = log(high / ratio.value)
        decided = not any(low <= 1 + side * self.threshold <= high for side in (1, -1))
        enough = max(log1p(self.threshold) / 2, abs(log(ratio.value)) / 10) if decided else 0
        return ratio if reach <= max(log1p(self.precision), enough) else None

    def final(self, old: Sequence[float], new: Sequence[float]) -> Ratio:
        """The answer once the time or the rounds have run out."""
        return self._ratio(old, new, 1 - _SHARE_FOR_LOOKS)

    def _ratio(self, old: Sequence[float], new: Sequence[float], share: float) -> Ratio:
        return paired_ratio(old, new, share * (1 - CONFIDENCE) / self.comparisons)


def paired_ratio(old: Sequence[float], new: Sequence[float], error_rate: float) -> Ratio:
    """From the trimmed mean of the rounds' log ratios, which a few disturbed rounds do not move."""
    mean, spread, freedom = _trimmed([b / a for a, b in zip(old, new, strict=True)])
    if not freedom:
        return _within_reason(Ratio(exp(mean), None), old, new)
    ratio = _around(exp(mean), sqrt(spread / len(old)), freedom, error_rate)
    return _within_reason(ratio, old, new)


class _Trimmed(NamedTuple):
    mean: float
    spread: float
    """The variance that one run contributes: over their number, it is that of the mean."""
    freedom: int


def _trimmed(runs: Sequence[float]) -> _Trimmed:
    """Of their logarithms, by Yuen's method. Fewer than five runs lose none."""
    logs = sorted(map(log, runs))
    count, cut = len(logs), int(_TRIMMED * len(logs))
    kept = logs[cut : count - cut]
    if len(kept) < 2:
        return _Trimmed(kept[0], 0.0, 0)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = fmean(winsorised)
    squares = fsum((each - centre) ** 2 for each in winsorised)
    return _Trimmed(fmean(kept), squares * count / (len(kept) * (len(kept) - 1)), len(kept) - 1)


def have_settled(runs: Sequence[float], precision: float) -> bool:
    """Whether their median's interval reaches no further than that, or more would hardly narrow it.

    This sees no baseline, so a run that stops on it cannot be fishing for a difference.
    """
    _, spread, freedom = _trimmed(runs)
    error = sqrt(_MEDIAN_TO_MEAN * spread / len(runs))
    is_precise = freedom > 0 and critical_t(freedom) * error <= log1p(precision)
    return is_precise or _MEDIAN_TO_MEAN / len(runs) < _LASTING_NOISE / 2


class Series(NamedTuple):
    """One program's times, or its ratios to the reference, in one run."""

    value: float
    runs: Sequence[float]


def relative_to(reference: Series, own: Series) -> Series:
    """A program's times over those of the reference that ran in the same rounds."""
    value = own.value / reference.value
    if len(own.runs) != len(reference.runs):
        return Series(value, own.runs)
    runs = [a / b for a, b in zip(own.runs, reference.runs, strict=True)]
    if int(_TRIMMED * len(runs)):
        # Two medians may come from different rounds, and so hold drift that each round cancels.
        # This corrects the value and does not replace it, as a file's medians have the last word.
        value *= exp(_trimmed(runs).mean) * median(reference.runs) / median(own.runs)
    return Series(value, runs)


def unpaired_ratios(pairs: Sequence[tuple[Series, Series]]) -> list[Ratio]:
    """For the programs of two separate runs, as (old, new). The intervals hold together.

    A few repeats can agree by luck, so none counts as steadier than its run's typical program.
    """
    sides = [_Noise([pair[side].runs for pair in pairs]) for side in (0, 1)]
    ratios = []
    for pair in pairs:
        value = pair[1].value / pair[0].value
        parts = [noise.of(series.runs) for noise, series in zip(sides, pair, strict=True)]
        # A run without repeats is taken to be as noisy as the other.
        known = [part for part in parts if part]
        if not known:
            ratios.append(Ratio(value, None))
            continue
        spreads, freedoms = zip(*(part or known[0] for part in parts), strict=True)
        shares = [
            spread * (_MEDIAN_TO_MEAN / max(len(series.runs), 1) + _LASTING_NOISE)
            for spread, series in zip(spreads, pair, strict=True)
        ]
        total = fsum(shares)
        welch = fsum(share**2 / f for share, f in zip(shares, freedoms, strict=True))
        freedom = min(total**2 / welch, sum(f for _, f in known)) if welch else inf
        ratios.append(_around(value, sqrt(total), freedom, (1 - CONFIDENCE) / len(pairs)))
    seen = ([[each.value, *each.runs] for each in pair] for pair in pairs)
    return [_within_reason(ratio, *both) for ratio, both in zip(ratios, seen, strict=True)]


def _within_reason(ratio: Ratio, old: Sequence[float], new: Sequence[float]) -> Ratio:
    """One or two runs put almost no bound on the noise, but a tenfold slowdown is no noise."""
    low, high = ratio.interval or (0.0, inf)
    least, most = min(new) / max(old) / _MOST_UNSEEN_NOISE, max(new) / min(old) * _MOST_UNSEEN_NOISE
    return Ratio(ratio.value, (max(low, least), min(high, most)))


class _Noise:
    def __init__(self, everyone: Sequence[Sequence[float]]) -> None:
        repeated = [_trimmed(runs) for runs in everyone if len(runs) > 1]
        spreads = [each.spread / _median_shortfall(each.freedom) for each in repeated]
        self._typical = median(spreads) if len(spreads) > 2 else 0.0
        self._freedom = sum(each.freedom for each in repeated)

    def of(self, runs: Sequence[float]) -> tuple[float, float] | None:
        """The variance of one run's logarithm, and its degrees of freedom."""
        own = _trimmed(runs)[1:] if len(runs) > 1 else None
        if self._typical:
            return max(own[0] if own else 0, self._typical), self._freedom
        return own


def _median_shortfall(freedom: int) -> float:
    """The median of a variance's estimates over its true value, after Wilson and Hilferty."""
    return (1 - 2 / (9 * freedom)) ** 3


def _around(value: float, error: float, freedom: float, error_rate: float) -> Ratio:
    reach = min(critical_t(freedom, error_rate) * error, 100.0) if error else 0.0
    return Ratio(value, (value * exp(-reach), value * exp(reach)))
