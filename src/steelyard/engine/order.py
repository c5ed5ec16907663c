"""The order in which trials start. Slow ones go first, so that no worker ends the run alone."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from steelyard.engine.plan import Plan
from steelyard.store import evaluations, trials

_SLOW_S = 0.05
_EVALUATIONS_RECALLED = 3


def slow_before(connection: Connection, plan: Plan) -> list[int]:
    """Positions of the items that were slow in recent runs on this dataset, slowest first."""
    taken_s: dict[int, float] = {}
    same_dataset = {"dataset_digest": plan.benchmark.dataset.digest, "state": "complete"}
    for earlier in evaluations.newest(connection, _EVALUATIONS_RECALLED, **same_dataset):
        position_of = Plan.from_text(earlier.plan).position_of
        for trial, wall_s in trials.slow_trials(connection, earlier.key, _SLOW_S).items():
            position = position_of(trial)
            taken_s[position] = max(taken_s.get(position, 0.0), wall_s)
    return sorted(taken_s, key=taken_s.__getitem__, reverse=True)


def trial_order(plan: Plan, slow: Sequence[int], suspected: Sequence[int]) -> Iterator[range]:
    """Each range is one unit of work: a trial or, if the evaluator needs it, an item's trials."""
    known = set(slow)
    ahead = [position for position in suspected if position not in known]
    known.update(ahead)
    rest = [*ahead, *(p for p in range(plan.benchmark.dataset.size) if p not in known)]
    if plan.benchmark.evaluator.needs.together:
        yield from map(plan.trials_of, (*slow, *rest))
        return
    # An item's first trial may have to prepare what its others need. They would only wait for it.
    for positions, repeats in (slow, slice(None)), (rest, slice(1)), (rest, slice(1, None)):
        for position in positions:
            for trial in plan.trials_of(position)[repeats]:
                yield range(trial, trial + 1)
