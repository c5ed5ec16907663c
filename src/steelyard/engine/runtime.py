"""What an evaluation's candidate cost, from its trials."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil, fsum

from sqlalchemy import Connection

from steelyard.core.evaluation import COSTS, USAGE, Runtime
from steelyard.engine.plan import Plan
from steelyard.store import trials


def runtime_of(connection: Connection, key: int, trials_per_s: float) -> Runtime | None:
    costs = trials.costs(connection, key)
    if not costs:
        return None
    known = {
        name: [row[n] for row in costs if row[n] is not None] for n, name in enumerate(COSTS, 1)
    }
    return Runtime(
        wall_s=_spread(known["wall_s"]),
        cpu_s=_spread(known["cpu_s"]),
        trials_per_s=trials_per_s,
        peak_memory_bytes=max(known["peak_memory_bytes"], default=None),
        usage={name: sum(known[name]) for name in USAGE if len(known[name]) == len(costs)},
    )


def item_costs(connection: Connection, key: int, plan: Plan) -> dict[str, list[float | None]]:
    """Each item's mean of each known one of the `COSTS`. None where no trial of it has one."""
    measured: dict[tuple[str, int], list[float]] = defaultdict(list)
    for trial, *costs in trials.costs(connection, key):
        for name, cost in zip(COSTS, costs, strict=True):
            if cost is not None:
                measured[name, plan.position_of(trial)].append(cost)
    positions = range(plan.benchmark.dataset.size)
    return {
        name: [
            fsum(each) / len(each) if (each := measured.get((name, position))) else None
            for position in positions
        ]
        for name in dict.fromkeys(name for name, _ in measured)
    }


def _spread(values: Sequence[float]) -> dict[str, float]:
    """Percentiles are by nearest rank, so each is a time that some trial took."""
    if not values:
        return {}
    ordered = sorted(values)
    percentiles = {f"p{n}": ordered[ceil(n * len(ordered) / 100) - 1] for n in (50, 90, 99)}
    return {"mean": fsum(ordered) / len(ordered), **percentiles, "max": ordered[-1]}
