"""In a worker: reduces trials to each item's figures, and the items to a summary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import fsum

from msgspec import Struct, msgpack

from steelyard.core.errors import PlatformError
from steelyard.core.evaluation import Score
from steelyard.core.jsonvalues import to_json
from steelyard.core.stages import ItemResult, Outcome, ReductionInput, Summary, Trial
from steelyard.engine.calling import Stage, worker_home
from steelyard.engine.folders import artifact_paths
from steelyard.engine.plan import Plan
from steelyard.engine.scoring import item_from, result_from


class Reduction(Struct, frozen=True, array_like=True):
    """A unit of work: every trial's score, in order."""

    scores: list[Score]


class Reducer:
    """Returns the `Summary` as JSON."""

    def __init__(self, settings: bytes) -> None:
        self._plan = plan = Plan.from_text(settings)
        self._context = plan.context
        self._artifacts = worker_home().artifacts
        self._reducer = Stage("reducer", plan.benchmark.reducer)
        self._figures = plan.benchmark.figures and Stage("figures rule", plan.benchmark.figures)

    def __call__(self, unit: bytes, note: Callable[[bytes], None]) -> bytes:
        items = self._outcomes(msgpack.decode(unit, type=Reduction).scores)
        reducer = self._reducer
        summary = reducer.call_or_stop("", ReductionInput(items=items, context=self._context))
        if not isinstance(summary, Summary):
            kind = type(summary).__name__
            raise PlatformError(f"{reducer.title} returned a {kind}. Return a Summary.")
        metrics = reducer.checked_metrics("", summary.metrics)
        try:
            return to_json(
                Summary(metrics=metrics, annotations=summary.annotations, evidence=summary.evidence)
            ).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise PlatformError(f"{reducer.title} gave a summary in which {error}.") from None

    def _outcomes(self, scores: list[Score]) -> list[Outcome]:
        lines = self._artifacts.get(self._plan.benchmark.dataset.digest).split(b"\n")
        outcomes = []
        for position, item in enumerate(map(item_from, lines)):
            trials = [
                Trial(result_from(score), artifact_paths(self._artifacts, score.artifacts))
                for score in map(scores.__getitem__, self._plan.trials_of(position))
            ]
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
