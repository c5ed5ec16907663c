"""Runs a benchmark's reducer on resampled items, for the metrics that are no mean over items."""

import os
from functools import cached_property

import msgspec
from msgspec import msgpack

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Score
from steelyard.core.jsonvalues import from_json
from steelyard.engine.plan import Plan, StoredBenchmark
from steelyard.engine.results import Results
from steelyard.store import versions
from steelyard.store.database import Database

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 1000, 30
_ITEMS_TO_DRAW = 500_000


class Resamples:
    """Each evaluation is resampled once, when first needed, on the same draws as the others."""

    def __init__(self, database: Database, everyone: list[Results]) -> None:
        self._database, self._everyone = database, everyone

    def values(self, metric: str, results: Results) -> list[float | None]:
        return [each.get(metric) for each in self._metrics[id(results)]]

    def differences(self, metric: str, old: Results, new: Results) -> list[float | None]:
        pairs = zip(self._metrics[id(old)], self._metrics[id(new)], strict=True)
        return [b[metric] - a[metric] if metric in a and metric in b else None for a, b in pairs]

    @cached_property
    def _metrics(self) -> dict[int, list[dict[str, float]]]:
        from steelyard.engine.dispatch import results_of
        from steelyard.engine.reducing import Resampler, Resampling, Scores
        from steelyard.engine.wire import Job
        from steelyard.engine.workers import workers_for

        benchmark = self._local_benchmark()
        count = min(
            max(_ITEMS_TO_DRAW // benchmark.dataset.size, _FEWEST_RESAMPLES), _MOST_RESAMPLES
        )
        plan = Plan(benchmark=benchmark, candidate=None, repeats=1, folder=os.getcwd())
        units = (
            msgpack.encode(Resampling(Scores.of(each.counts, _scores_of(each)), count))
            for each in self._everyone
        )
        job = Job.of(Resampler, plan.to_text().encode(), benchmark.reducer.needs)
        with workers_for(self._database, plan, None, patient=False) as workers:
            found = results_of(workers, job, units, f"The reducer {benchmark.reducer.name}")
        pairs = zip(self._everyone, found, strict=True)
        return {id(each): from_json(metrics.decode()) for each, metrics in pairs}

    def _local_benchmark(self) -> StoredBenchmark:
        """The reducer is always this store's own. An exported file never brings code to run."""
        wanted = self._everyone[0].evaluation.benchmark
        with self._database.reading() as connection:
            for published in versions.listing(connection, "benchmark"):
                if published.version.digest == wanted.digest:
                    return msgspec.convert(from_json(published.manifest), StoredBenchmark)
        raise InputError(
            f"A metric of {wanted.name} has no `item_metric`, so comparing needs its reducer, "
            "which this store lacks. Run a candidate on that benchmark here first."
        )


def _scores_of(results: Results) -> list[Score]:
    if scores := results.scores():
        return scores
    raise InputError(
        f"A metric cannot be paired on its `item_metric`, and the file of {results.evaluation.id} "
        "holds no scores to resample. Give every item a figure that the metric rises with."
    )
