"""What comparing evaluations starts from, and what it finds."""

from math import isclose
from typing import Literal

from msgspec import Struct

from steelyard.core.evaluation import Evaluation

Verdict = Literal["better", "worse", "same", "inconclusive"]

MOST_TAGS = 30
"""In one table."""


class ItemTable(Struct, frozen=True):
    """A complete evaluation's items, in columns."""

    ids: list[str]
    tags: dict[str, list[int]]
    """The positions of the items that have each tag."""
    figures: dict[str, list[float]]
    """Those that every item has."""
    partial: dict[str, list[float | None]] = {}
    """Those of the benchmark's partial metrics."""


class TagFigures(Struct, frozen=True):
    """The mean of an item metric over the items with one tag. It describes; it tests nothing."""

    items: int
    baseline: float
    candidate: float


class MetricComparison(Struct, frozen=True, kw_only=True):
    """`baseline` and `candidate` are the summaries'. The rest is new minus old in `measured_in`."""

    baseline: float | None
    candidate: float | None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None
    """Holm-corrected over the metrics that were compared."""
    verdict: Verdict = "inconclusive"
    measured_in: str | None = None
    method: str | None = None
    caveat: str | None = None
    """Why the reducer was resampled, though the metric names an item metric."""
    margin: float | None = None
    cohens_d: float | None = None
    effect: str | None = None
    items_needed: int | None = None
    """About how many items would settle an inconclusive verdict."""
    fixed: list[str] = []
    broken: list[str] = []
    by_tag: dict[str, TagFigures] = {}
    shared_items: int | None = None
    """For a partial metric: how many items both have it for. The figures are means over those."""
    win_rate: float | None = None
    """The share of those on which the new evaluation is ahead, with a tie as half."""

    @property
    def is_in_other_units(self) -> bool:
        """Whether the difference is not simply that of the two summaries."""
        if self.baseline is None or self.candidate is None or self.difference is None:
            return False
        return not isclose(self.candidate - self.baseline, self.difference, abs_tol=1e-9)

    @property
    def most_moved_tags(self) -> dict[str, TagFigures]:
        """In the order of their names."""
        moved = sorted(
            self.by_tag.items(), key=lambda pair: -abs(pair[1].candidate - pair[1].baseline)
        )
        return dict(sorted(moved[:MOST_TAGS]))

    @property
    def missing(self) -> bool:
        return self.baseline is None or self.candidate is None


class Comparison(Struct, frozen=True):
    old: Evaluation
    new: Evaluation
    items: int
    metrics: dict[str, MetricComparison]
    slower: list[str] = []
    """Of timed programs, those that their own gate fails, whatever the suite's mean does."""

    @property
    def regressions(self) -> list[str]:
        """What fails a gate: the metrics that are worse or missing, and the slower programs."""
        worse = (name for name, m in self.metrics.items() if m.verdict == "worse" or m.missing)
        return [*worse, *self.slower]


class Place(Struct, frozen=True):
    rank: int
    """One more than the number of candidates that are shown to be better."""
    evaluation: Evaluation
    value: float
    tied_with: list[str]
    """The candidates that it cannot be told apart from."""
    win_rate: float | None = None
    """For a partial metric, whose values cover different items: its mean against the others."""
    win_rates: dict[str, float] = {}
    """The same, against each other candidate."""


class Ranking(Struct, frozen=True):
    benchmark: str
    metric: str
    places: list[Place]
    left_out: list[str]
    """Candidates whose summary lacks the metric."""
