"""In a worker: reduces trials to each item's figures, and the items to a summary."""

import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from math import fsum

from msgspec import Struct, msgpack

from steelyard.core.benchmark import Metric
from steelyard.core.errors import PlatformError, ProgramError
from steelyard.core.evaluation import Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.results import ItemTable
from steelyard.core.stages import ItemResult, Outcome, ReductionInput, Summary, Trial
from steelyard.engine.calling import Stage, plan_here, worker_home
from steelyard.engine.folders import artifact_paths
from steelyard.engine.items import item_from, item_lines
from steelyard.engine.scoring import result_from
from steelyard.engine.wire import WORKER_NAME
from steelyard.stats.intervals import SEED

_SCORES_AT_ONCE = 4096


class Scores(Struct, frozen=True, array_like=True):
    """Every trial's score, in order. They stay encoded until needed, to save memory."""

    counts: list[int]
    """How many trials each item has."""
    chunks: list[bytes]

    @staticmethod
    def of(counts: list[int], scores: Iterable[Score]) -> "Scores":
        waiting = iter(scores)
        chunks = iter(lambda: list(islice(waiting, _SCORES_AT_ONCE)), [])
        return Scores(counts, list(map(msgpack.encode, chunks)))

    def each(self) -> Iterator[Score]:
        return chain.from_iterable(map(msgpack.Decoder(list[Score]).decode, self.chunks))


class Reduced(Struct, frozen=True, array_like=True):
    summary: str
    """As JSON."""
    item_table: str
    """The digest of an `ItemTable` among the store's outputs."""


class Resampling(Struct, frozen=True, array_like=True):
    scores: Scores
    resamples: int


class _Reducing:
    def __init__(self, settings: bytes) -> None:
        self._plan = plan = plan_here(settings)
        self._context = plan.context
        self._home = worker_home()
        self._reducer = Stage("reducer", plan.benchmark.reducer, plan.folder)
        rule = plan.benchmark.figures
        self._figures = rule and Stage("figures rule", rule, plan.folder)

    def _summary(self, items: list[Outcome]) -> Summary:
        reducer = self._reducer
        summary = reducer.call_or_stop("", ReductionInput(items=items, context=self._context))
        if not isinstance(summary, Summary):
            kind = type(summary).__name__
            raise ProgramError(f"{reducer.title} returned a {kind}. Return a Summary.")
        metrics = reducer.checked_metrics("", summary.metrics)
        return Summary(metrics=metrics, annotations=summary.annotations, evidence=summary.evidence)

    def _outcomes(self, scores: Scores) -> list[Outcome]:
        items = map(item_from, item_lines(self._plan.benchmark.dataset, self._home.artifacts))
        if WORKER_NAME in os.environ:  # all at once, as each request crosses the network
            named = (from_json(score.artifacts) for score in scores.each() if score.artifacts)
            self._home.outputs.fetch(digest for names in named for digest in names.values())
        each, outcomes = scores.each(), []
        for item, count in zip(items, scores.counts, strict=True):
            trials = tuple(
                Trial(result_from(score), artifact_paths(self._home.outputs, score.artifacts))
                for score in islice(each, count)
            )
            result = self._item_result(item.id, [trial.result for trial in trials])
            outcomes.append(Outcome(item.id, result, trials[0].artifacts, item.tags, trials))
        return outcomes

    def _item_result(self, item_id: str, results: list[ItemResult]) -> ItemResult:
        if self._figures:
            subject = f" on the item {item_id}"
            figures = self._figures.call_or_stop(subject, results, self._context)
            metrics: Mapping[str, float] = self._figures.checked_metrics(subject, figures)
        elif len(results) == 1:
            return results[0]
        else:
            metrics = _means(results)
        outcome = Counter(result.outcome for result in results).most_common(1)[0][0]
        evidence = next(result.evidence for result in results if result.outcome == outcome)
        return ItemResult(outcome=outcome, metrics=metrics, evidence=evidence)


class Reducer(_Reducing):
    """Takes `Scores`, and returns `Reduced`."""

    def __call__(self, unit: bytes, note: object) -> bytes:
        items = self._outcomes(msgpack.decode(unit, type=Scores))
        table = self._home.outputs.put(
            to_json(_table(items, self._plan.benchmark.metrics)).encode()
        )
        summary = self._summary(items)
        try:
            return msgpack.encode(Reduced(to_json(summary), table))
        except (TypeError, ValueError, RecursionError) as error:
            raise ProgramError(f"{self._reducer.title} gave a summary in which {error}.") from None


class Resampler(_Reducing):
    """Takes `Resampling`, and returns each resample's metrics, or none where the reducer failed.

    The seed is fixed, so two evaluations of one benchmark are resampled in pairs.
    """

    def __call__(self, unit: bytes, note: object) -> bytes:
        asked = msgpack.decode(unit, type=Resampling)
        items, chance = self._outcomes(asked.scores), random.Random(SEED)
        found: list[Mapping[str, float]] = []
        for _ in range(asked.resamples):
            try:
                found.append(self._summary(chance.choices(items, k=len(items))).metrics)
            except PlatformError:
                found.append({})
        return to_json(found).encode()


def _table(items: list[Outcome], metrics: Sequence[Metric]) -> ItemTable:
    """Pairing on a figure that some item lacks drops items, so a metric must ask for that."""
    tags: dict[str, list[int]] = defaultdict(list)
    for position, item in enumerate(items):
        for tag in item.tags:
            tags[tag].append(position)
    figures = {
        name: [item.result.metrics[name] for item in items]
        for name in items[0].result.metrics
        if all(name in item.result.metrics for item in items)
    }
    partial = {
        name: [item.result.metrics.get(name) for item in items]
        for name in (str(metric.item_metric) for metric in metrics if metric.partial)
    }
    return ItemTable([item.id for item in items], tags, figures, partial)


def _means(results: Sequence[ItemResult]) -> dict[str, float]:
    values: dict[str, list[float]] = defaultdict(list)
    for result in results:
        for name, value in result.metrics.items():
            values[name].append(value)
    # Equal values keep their exact value, so repeating a deterministic metric changes nothing.
    return {
        name: each[0] if each.count(each[0]) == len(each) else fsum(each) / len(each)
        for name, each in values.items()
    }
