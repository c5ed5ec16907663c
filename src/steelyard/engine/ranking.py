"""The order of a benchmark's candidates, and which of them cannot be told apart."""

from collections import defaultdict
from itertools import combinations
from statistics import fmean

from steelyard.core.benchmark import Metric
from steelyard.core.errors import InputError
from steelyard.core.results import Place, Ranking
from steelyard.core.versions import Version
from steelyard.core.wording import listed
from steelyard.engine.comparing import judged, measure, value_of
from steelyard.engine.resampling import Resamples
from steelyard.engine.results import Results, stored_results
from steelyard.store import evaluations, versions
from steelyard.store.database import Database


def rank(database: Database, name: str, digest: str | None, metric_name: str | None) -> Ranking:
    """The newest complete evaluation of each candidate version, best first."""
    benchmark = _version_of(database, name, digest)
    with database.reading() as connection:
        columns = {"benchmark_name": benchmark.name, "benchmark_digest": benchmark.digest}
        complete = evaluations.newest(connection, None, state="complete", **columns)
    if not complete:
        raise InputError(f"{benchmark} has no complete evaluation. Run a candidate on it.")
    latest = {str(each.evaluation.candidate): each for each in reversed(complete)}
    everyone = {name: stored_results(database, stored) for name, stored in latest.items()}
    return rank_among(database, everyone, metric_name)


def rank_among(
    database: Database, everyone: dict[str, Results], metric_name: str | None
) -> Ranking:
    """Evaluations of one benchmark, under any names."""
    newest = list(everyone.values())[-1].evaluation
    metric = _ranking_metric(list(everyone.values()), metric_name)
    values = {
        n: value for n, each in everyone.items() if (value := value_of(each, metric)) is not None
    }
    order = sorted(values, key=values.__getitem__, reverse=metric.better == "higher")
    resamples = Resamples(database, [everyone[name] for name in order])
    pairs = list(combinations(order, 2))
    measured = [measure(metric, everyone[low], everyone[high], resamples) for high, low in pairs]
    verdicts = judged(measured, newest.trials)
    beats = set()
    win_rates: dict[str, dict[str, float]] = defaultdict(dict)
    for (high, low), each in zip(pairs, verdicts, strict=True):
        # On the items that two share, a partial metric may reverse the order of their summaries.
        if each.verdict in ("better", "worse"):
            beats.add((high, low) if each.verdict == "better" else (low, high))
        if each.win_rate is not None:
            win_rates[high][low], win_rates[low][high] = each.win_rate, 1 - each.win_rate
    win_rate = {name: fmean(rates.values()) for name, rates in win_rates.items()}
    ranks = {name: 1 + sum((other, name) in beats for other in order) for name in order}
    if win_rate:
        order.sort(key=lambda name: (ranks[name], -win_rate.get(name, 0)))
    places = [
        Place(
            ranks[name],
            everyone[name].evaluation,
            values[name],
            [o for o in order if o != name and beats.isdisjoint({(o, name), (name, o)})],
            win_rate.get(name),
            win_rates.get(name, {}),
        )
        for name in order
    ]
    left_out = [name for name in everyone if name not in values]
    return Ranking(str(newest.benchmark), metric.name, places, left_out)


def _ranking_metric(everyone: list[Results], name: str | None) -> Metric:
    declared = everyone[0].benchmark.metrics
    given = [m for m in declared if any(value_of(each, m) is not None for each in everyone)]
    for metric in given:
        if name in (None, metric.name):
            return metric
    advice = f"Choose from {listed([m.name for m in given])}." if given else "Declare one."
    raise InputError(
        f"{everyone[0].evaluation.benchmark} has no metric {name or 'to rank by'}. {advice}"
    )


def _version_of(database: Database, name: str, digest: str | None) -> Version:
    with database.reading() as connection:
        if digest is None:
            return versions.find(connection, "benchmark", name).version
        for published in versions.listing(connection, "benchmark", name):
            if published.version.digest == digest:
                return published.version
    raise InputError(f"No candidate has run on {name} as it is now. Run one.")
