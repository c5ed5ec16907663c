"""Whether one evaluation is really better than another."""

from collections.abc import Sequence
from math import copysign, fsum, inf
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError
from steelyard.core.evaluation import COSTS, USAGE
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.results import Comparison, ItemTable, MetricComparison, TagFigures, Verdict
from steelyard.core.wording import listed
from steelyard.engine.inspecting import mean_at
from steelyard.engine.numbering import changes
from steelyard.engine.resampling import Resamples
from steelyard.engine.results import Results
from steelyard.stats.evidence import effect_label, holm, items_needed
from steelyard.stats.intervals import CONFIDENCE, Z
from steelyard.stats.paired import Estimate, from_resamples, paired_means
from steelyard.store.database import Database

if TYPE_CHECKING:
    from steelyard.engine.opened import Opened

_SHARE_MARGIN = 0.03
_RELATIVE_MARGIN = 0.05
# Two runs differ in speed as a whole, which pairing their items cannot see.
_COST_MARGIN = 0.2
_LEAST_COST_MARGINS = {"wall_s": 1e-4, "cpu_s": 1e-4, "peak_memory_bytes": 8 << 20}


class _Measured(NamedTuple):
    metric: Metric
    found: MetricComparison
    """All but what depends on the corrected p-value."""
    estimate: Estimate | None = None
    is_cost: bool = False


def compare(
    database: Database,
    old: Results,
    new: Results,
    costs: Sequence[str] = (),
    margin: float | None = None,
) -> Comparison:
    """On the benchmark's metrics, and on those of the `COSTS` that are named."""
    require_same_benchmark(old, new)
    if margin is not None and not 0 <= margin < inf:
        raise InputError(f"The margin is {margin}. Give 0 or more.")
    resamples = Resamples(database, [old, new])
    measured = [
        measure(
            replace(metric, margin=metric.margin if margin is None else margin), old, new, resamples
        )
        for metric in new.benchmark.metrics
        if not metric.optional or value_of(old, metric) is not None
    ]
    measured += _measure_costs(costs, old, new)
    if not measured:
        raise InputError(
            f"The benchmark {new.evaluation.benchmark} declares no metric that the baseline has. "
            "Give it `metrics=[Metric(name=..., better=...)]`, and rescore both evaluations."
        )
    names = [each.metric.name for each in measured]
    verdicts = judged(measured, len(new.items.ids))
    return Comparison(
        old.evaluation, new.evaluation, len(new.items.ids), dict(zip(names, verdicts, strict=True))
    )


def require_same_benchmark(old: "Results | Opened", new: "Results | Opened") -> None:
    if old.benchmark.digest != new.benchmark.digest:
        changed = list(changes(*(from_json(to_json(each.benchmark)) for each in (old, new))))
        raise InputError(
            f"These evaluations are of different benchmarks, {old.evaluation.benchmark} and "
            f"{new.evaluation.benchmark}, which differ in {listed(changed or ['their content'])}. "
            "Run or rescore both on one benchmark."
        )


def value_of(results: Results, metric: Metric) -> float | None:
    assert results.evaluation.summary
    return results.evaluation.summary.metrics.get(metric.name)


def measure(metric: Metric, old: Results, new: Results, resamples: Resamples) -> _Measured:
    baseline, candidate = value_of(old, metric), value_of(new, metric)
    found = MetricComparison(baseline=baseline, candidate=candidate)
    if baseline is None or candidate is None:
        return _Measured(metric, found)
    if metric.partial:
        return _on_shared_items(metric, old, new)
    caveat = None
    if metric.item_metric and old.pairs_on(metric) and new.pairs_on(metric):
        paired = _paired(metric, found, old.items, new.items)
        assert paired.estimate
        against = (candidate - baseline) * paired.estimate.difference < 0
        if not against or paired.estimate.p is None or paired.estimate.p >= 1 - CONFIDENCE:
            return paired
        caveat = f"it moved against the mean of {metric.item_metric}"
    elif metric.item_metric:
        caveat = f"not every item has the figure {metric.item_metric}"
    differences = resamples.differences(metric.name, old, new)
    estimate = from_resamples(baseline, candidate, differences, len(new.items.ids))
    margin = _margin(metric, [baseline], [candidate])
    found = replace(found, measured_in=metric.name, margin=margin, caveat=caveat)
    return _Measured(metric, found, estimate)


def _on_shared_items(metric: Metric, old: Results, new: Results) -> _Measured:
    name = str(metric.item_metric)
    columns = [each.items.partial.get(name, []) for each in (old, new)]
    shared = [p for p, pair in enumerate(zip(*columns, strict=False)) if None not in pair]
    if not shared:
        return _Measured(metric, MetricComparison(baseline=None, candidate=None, shared_items=0))
    before, after = ([column[p] or 0.0 for p in shared] for column in columns)
    found = MetricComparison(
        baseline=fsum(before) / len(shared),
        candidate=fsum(after) / len(shared),
        shared_items=len(shared),
    )
    ids = [new.items.ids[p] for p in shared]
    tables = (ItemTable(ids, {}, {name: column}) for column in (before, after))
    paired = _paired(metric, found, *tables)
    lead = len(paired.found.fixed) - len(paired.found.broken)
    return paired._replace(found=replace(paired.found, win_rate=0.5 + lead / (2 * len(shared))))


def _paired(metric: Metric, found: MetricComparison, old: ItemTable, new: ItemTable) -> _Measured:
    before, after = (each.figures[str(metric.item_metric)] for each in (old, new))
    gains = [(b - a) * _sign(metric) for a, b in zip(before, after, strict=True)]
    found = replace(
        found,
        measured_in=metric.item_metric,
        margin=_margin(metric, before, after),
        fixed=[item for item, gain in zip(new.ids, gains, strict=True) if gain > 0],
        broken=[item for item, gain in zip(new.ids, gains, strict=True) if gain < 0],
        by_tag={
            tag: TagFigures(len(positions), mean_at(before, positions), mean_at(after, positions))
            for tag, positions in sorted(new.tags.items())
        },
    )
    return _Measured(metric, found, paired_means(before, after))


def _margin(metric: Metric, before: list[float], after: list[float]) -> float:
    if metric.margin is not None:
        return metric.margin
    if metric.are_shares({*before, *after}):
        return _SHARE_MARGIN
    return _RELATIVE_MARGIN * abs(fsum(before) / len(before))


def _measure_costs(names: Sequence[str], old: Results, new: Results) -> list[_Measured]:
    if unknown := sorted(set(names) - set(COSTS)):
        raise InputError(f"There is no cost {listed(unknown)}. Choose from {listed(COSTS)}.")
    costs = [each.costs() for each in (old, new)] if names else []
    measured = []
    for name in dict.fromkeys(names):
        metric = Metric(name, "lower")
        columns = zip(*(each.get(name, []) for each in costs), strict=False)
        pairs = [(a, b) for a, b in columns if a is not None and b is not None]
        if not pairs:
            measured.append(_Measured(metric, MetricComparison(baseline=None, candidate=None)))
            continue
        before, after = zip(*pairs, strict=True)
        baseline, candidate = fsum(before) / len(pairs), fsum(after) / len(pairs)
        margin = _RELATIVE_MARGIN * baseline
        if name not in USAGE:
            margin = max(_COST_MARGIN * baseline, _LEAST_COST_MARGINS[name])
        found = MetricComparison(
            baseline=baseline, candidate=candidate, measured_in=name, margin=margin
        )
        measured.append(_Measured(metric, found, paired_means(before, after), is_cost=True))
    return measured


def judged(measured: list[_Measured], items: int) -> list[MetricComparison]:
    """The verdicts of tests that are corrected as one family."""
    corrected = holm([each.estimate and each.estimate.p for each in measured])
    return [_with_verdict(each, p, items) for each, p in zip(measured, corrected, strict=True)]


def _with_verdict(measured: _Measured, p: float | None, items: int) -> MetricComparison:
    estimate, found = measured.estimate, measured.found
    if estimate is None:
        return found
    verdict, needed = _verdict(measured, estimate, p), None
    if verdict == "inconclusive" and estimate.interval:
        error = (estimate.interval[1] - estimate.interval[0]) / (2 * Z)
        needed = items_needed(
            estimate.difference, error, found.margin or 0, found.shared_items or items
        )
    # Where every item moves alike, d is 0 or has no bound.
    d = estimate.difference / estimate.spread if estimate.spread else None
    if estimate.spread == 0:
        d = copysign(inf, estimate.difference) if estimate.difference else 0.0
    return replace(
        found,
        difference=estimate.difference,
        interval=estimate.interval,
        p=p,
        verdict=verdict,
        method=estimate.method,
        cohens_d=None if d is None or abs(d) == inf else d,
        effect=None if d is None else effect_label(d),
        items_needed=needed,
    )


def _verdict(measured: _Measured, estimate: Estimate, p: float | None) -> Verdict:
    found, margin = measured.found, measured.found.margin or 0
    if estimate.interval is None or p is None:
        return "inconclusive"
    low, high = estimate.interval
    moved = (found.candidate or 0) - (found.baseline or 0)
    clear_of = margin if measured.is_cost else 0
    if (
        p < 1 - CONFIDENCE
        and (low > clear_of or high < -clear_of)
        and moved * estimate.difference > 0
    ):
        return "better" if estimate.difference * _sign(measured.metric) > 0 else "worse"
    return "same" if -margin <= low and high <= margin else "inconclusive"


def _sign(metric: Metric) -> int:
    return 1 if metric.better == "higher" else -1
