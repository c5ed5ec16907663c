"""The 95% interval of each of an evaluation's own metrics."""

from math import fsum, isclose

from steelyard.core.benchmark import Metric
from steelyard.engine.comparing import value_of
from steelyard.engine.resampling import Resamples
from steelyard.engine.results import Results
from steelyard.stats.intervals import Interval, share_interval
from steelyard.stats.paired import from_resamples, mean_interval
from steelyard.store.database import Database

_MOST_DISTINCT_SHARES = 1000


def intervals_of(database: Database, results: Results) -> dict[str, Interval | None]:
    """For the declared metrics that the summary has. None where one is not defined."""
    resamples = Resamples(database, [results])
    return {
        metric.name: _interval(metric, value, results, resamples)
        for metric in results.benchmark.metrics
        if (value := value_of(results, metric)) is not None
    }


def _interval(
    metric: Metric, value: float, results: Results, resamples: Resamples
) -> Interval | None:
    if len(results.items.ids) < 2:
        return None
    table, name = results.items, str(metric.item_metric)
    figures = table.figures.get(name) or table.partial.get(name, [])
    column = [each for each in figures if each is not None]
    if column and isclose(value, fsum(column) / len(column), rel_tol=1e-9, abs_tol=1e-12):
        distinct = set(column)
        if metric.are_shares(distinct) and len(distinct) <= _MOST_DISTINCT_SHARES:
            return share_interval(column)
        return _within(mean_interval(column), metric, column)
    drawn = resamples.values(metric.name, results)
    seen = [value, *(each for each in drawn if each is not None)]
    if isclose(min(seen), max(seen)):
        return None
    return _within(from_resamples(0.0, value, drawn, len(table.ids)).interval, metric, seen)


def _within(interval: Interval | None, metric: Metric, seen: list[float]) -> Interval | None:
    """What is never negative, or is a share, gets no interval that says it could be otherwise."""
    if interval is None:
        return None
    low, high = interval
    if min(seen) >= 0:
        low = max(low, 0.0)
    if metric.are_shares(set(seen)):
        high = min(high, 1.0)
    return low, high
