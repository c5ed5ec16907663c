"""Figures, intervals and verdicts, as the cells of a table."""

import re
from collections.abc import Iterable, Sequence
from math import isfinite, log

from steelyard.core.benchmark import Metric
from steelyard.core.jsonvalues import from_json
from steelyard.core.results import MetricComparison
from steelyard.core.wording import shortened
from steelyard.report.blocks import Bar, Mark, Tone

_ESCAPES = re.compile(r"\\\\|((?:\\u[0-9a-f]{4})+)")
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("better", "complete", "passed", "equivalent"), "good"),
    **dict.fromkeys(("worse", "missing", "incomplete", "cancelled", "failed", "different"), "bad"),
    **dict.fromkeys(("wrong_answer", "exception", "syntax_error", "crash", "failed_tests"), "bad"),
    "same": "even",
    **dict.fromkeys(("inconclusive", "unverified"), "unsure"),
}


def marked(word: str) -> Mark:
    return Mark(word, _TONES.get(word, "plain"))


def verdict_of(found: MetricComparison) -> Mark:
    return marked("missing" if found.missing else found.verdict)


def worst_first(metric: Metric) -> str:
    """The order of items, as a `Selection` takes it."""
    return f"{'-' * (metric.better == 'lower')}{metric.item_metric}" if metric.item_metric else ""


def preview(start_of_json: str, most: int) -> str:
    """Stored JSON has escapes for all letters beyond ASCII, which nobody can read."""
    start = start_of_json[: 12 * most + 1]  # an emoji takes 12 characters
    return shortened(
        _ESCAPES.sub(lambda it: from_json(f'"{it[1]}"') if it[1] else it[0], start), most
    )


class Ruler:
    """One scale for the bars of a column."""

    def __init__(
        self,
        spans: Iterable[tuple[float | None, Sequence[float] | None]],
        zero: float | None = None,
        *,
        logarithmic: bool = False,
    ) -> None:
        self._zero, self._logarithmic = zero, logarithmic
        seen = [zero, *(each for value, interval in spans for each in (value, *(interval or ())))]
        places = [self._place(each) for each in seen if each is not None and isfinite(each)]
        self._low, self._high = min(places, default=0), max(places, default=0)

    def bar(
        self, value: float | None, interval: Sequence[float] | None, tone: Tone = "plain"
    ) -> Bar:
        low, high = interval or (None, None)
        return Bar(*map(self._share, (value, low, high, self._zero)), tone)  # type: ignore[call-arg, arg-type]

    def _place(self, value: float) -> float:
        return log(max(value, 1e-9)) if self._logarithmic else value

    def _share(self, value: float | None) -> float | None:
        if value is None or self._low == self._high:
            return None if value is None else 0.5
        return min(max((self._place(value) - self._low) / (self._high - self._low), 0.0), 1.0)
