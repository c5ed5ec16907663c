"""Opens evaluations for pages and reports, and works out what is said of several together."""

import threading
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.benchmark import Metric
from steelyard.core.results import MetricComparison
from steelyard.core.versions import Version
from steelyard.engine.comparing import compare, judged, measure
from steelyard.engine.derived import Derived
from steelyard.engine.estimating import intervals_of
from steelyard.engine.opened import Opened
from steelyard.engine.ranking import rank_among
from steelyard.engine.resampling import Resamples
from steelyard.engine.results import Results
from steelyard.stats.intervals import Interval
from steelyard.store import catalogue, evaluations
from steelyard.store.catalogue import Brief
from steelyard.store.database import Database

Intervals = dict[str, Interval | None]

_MOST_OPENED = 128
# An unfinished evaluation is read afresh, but for no more than a fifth of the time.
_REST_AFTER_READING = 4


class Standing(Struct, frozen=True):
    """A `Place`. Each evaluation goes by its index among those that were ranked."""

    index: int
    rank: int
    tied_with: list[int]
    win_rates: dict[int, float]


class Board:
    """A benchmark's complete evaluations, newest first."""

    def __init__(self, complete: list[Brief]) -> None:
        self.complete = complete
        self.latest = list({each.candidate: each for each in reversed(complete)}.values())
        """Of each candidate version."""
        self.metrics = {name for each in complete for name in each.metrics}
        self.by_name: dict[str, list[Brief]] = {}
        for each in complete:
            self.by_name.setdefault(each.candidate_name, []).append(each)
        self.ordered_by = cache(self._ordered_by)
        self.having = lru_cache(_MOST_OPENED)(self._having)

    def _having(self, metric: Metric, candidate_name: str) -> list[Brief]:
        """Those of one candidate, or of all if there is none of that name."""
        briefs = self.by_name.get(candidate_name, self.complete)
        return [each for each in briefs if metric.name in each.metrics]

    def _ordered_by(self, metric: Metric) -> list[Brief]:
        having = (each for each in self.latest if metric.name in each.metrics)
        return sorted(
            having, key=lambda it: it.metrics[metric.name], reverse=metric.better == "higher"
        )


class Browser:
    """A method that may give None does so while it works, and only if there is a `patience_s`."""

    def __init__(self, database: Database, patience_s: float | None = None) -> None:
        self.database = database
        self.derived = Derived(database.home.cache, patience_s)
        self._opened: LRUCache[str, tuple[Opened, float]] = LRUCache(_MOST_OPENED)
        self._boards: LRUCache[tuple[object, ...], Board] = LRUCache(_MOST_OPENED)
        self._lock = threading.Lock()

    def open(self, reference: str, preferred: str | None = None) -> Opened:
        """An evaluation of the store, by its id or as `CANDIDATE@VERSION`. Never a file."""
        start = time.monotonic()
        with self.database.reading() as connection:
            stored = evaluations.find(connection, reference, preferred)
        if known := self._known(stored.evaluation.id, stored.evaluation.state):
            return known
        opened = Opened(self.database, stored)
        until = float("inf")
        if not opened.is_complete:
            opened.index  # noqa: B018
            until = start + (time.monotonic() - start) * (1 + _REST_AFTER_READING)
        with self._lock:
            self._opened[stored.evaluation.id] = opened, until
        return opened

    def open_listed(self, brief: Brief) -> Opened:
        return self._known(brief.id, brief.state) or self.open(brief.id)

    def _known(self, evaluation_id: str, state: str) -> Opened | None:
        with self._lock:
            opened, until = self._opened.get(evaluation_id, (None, 0.0))
        fresh = opened and opened.evaluation.state == state and time.monotonic() < until
        return opened if fresh else None

    def board(self, benchmark: Version) -> Board:
        with self.database.reading() as connection:
            key = benchmark, catalogue.stamp(connection, benchmark)
            with self._lock:
                found = self._boards.get(key)
            if found is None:
                columns = catalogue.columns_of(benchmark)
                found = Board(catalogue.briefs(connection, None, 0, state="complete", **columns))
        with self._lock:
            self._boards[key] = found
        return found

    def intervals(self, everyone: Sequence[Opened]) -> list[Intervals] | None:
        def of_one(opened: Opened) -> Intervals:
            assert opened.evaluation.summary
            given = opened.evaluation.summary.annotations
            if opened.benchmark.evaluator.is_built_in and "intervals" in given:
                return dict(given["intervals"])
            found = self.derived.get(
                ("intervals", *_identity([opened])),
                Intervals,
                lambda: intervals_of(self.database, opened.results()),
            )
            return found or {}

        key = ("all intervals", *_identity(everyone))
        return self.derived.get(key, list[Intervals], lambda: list(map(of_one, everyone)))

    def comparison(
        self, old: Opened, new: Opened, costs: Sequence[str] = (), margin: float | None = None
    ) -> dict[str, MetricComparison] | None:
        """Without the items that were fixed and broken, and with the tags that moved the most."""

        def compute() -> dict[str, MetricComparison]:
            found = compare(self.database, old.results(), new.results(), costs, margin)
            return {name: _brief(each) for name, each in found.metrics.items()}

        key = ("comparison", *_identity([old, new]), tuple(costs), margin)
        return self.derived.get(key, dict[str, MetricComparison], compute)

    def standings(self, everyone: Sequence[Opened], metric: Metric) -> list[Standing] | None:
        def compute() -> list[Standing]:
            results = {str(index): each.results() for index, each in enumerate(everyone)}
            indexes = {id(each.evaluation): int(name) for name, each in results.items()}
            return [
                Standing(
                    indexes[id(p.evaluation)],
                    p.rank,
                    list(map(int, p.tied_with)),
                    {int(name): rate for name, rate in p.win_rates.items()},
                )
                for p in rank_among(self.database, results, metric.name).places
            ]

        key = ("standings", *_identity(everyone), metric.name)
        return self.derived.get(key, list[Standing], compute)

    def steps(self, everyone: Sequence[Opened], metric: Metric) -> list[MetricComparison] | None:
        """Each against the one before, and then the last against the first, as one family."""

        def compute() -> list[MetricComparison]:
            results: list[Results] = [each.results() for each in everyone]
            resamples = Resamples(self.database, results)
            pairs = [*pairwise(results), *([(results[0], results[-1])] * (len(results) > 2))]
            measured = [measure(metric, old, new, resamples) for old, new in pairs]
            found = judged(measured, everyone[0].benchmark.dataset.size)
            return [replace(_brief(each), by_tag={}) for each in found]

        key = ("steps", *_identity(everyone), metric.name)
        return self.derived.get(key, list[MetricComparison], compute)


def _identity(everyone: Sequence[Opened]) -> list[str]:
    return [each.identity for each in everyone]


def _brief(found: MetricComparison) -> MetricComparison:
    return replace(found, fixed=[], broken=[], by_tag=found.most_moved_tags)
