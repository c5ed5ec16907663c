"""A new scoring rule over an evaluation's stored answers."""

from collections.abc import Iterator

from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer
from steelyard.core.wording import listed
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.evaluating import require_answers
from steelyard.engine.items import item_from, item_lines
from steelyard.engine.plan import Plan, StoredBenchmark
from steelyard.store import evaluations, trials
from steelyard.store.database import Database

_AT_ONCE = 256


def rescoring(
    database: Database, reference: str, benchmark: StoredBenchmark, options: RunOptions
) -> tuple[Recorded, RunOptions]:
    """For a new evaluation. The candidate runs only for trials that the old one never reached."""
    with database.reading() as connection:
        origin = evaluations.find(connection, reference)
        answered = trials.answered(connection, origin.key)
    require_answers(database, origin)
    old = Plan.from_text(origin.plan)
    positions = _old_positions(database, old, benchmark)
    old_trials = [trial for position in positions for trial in old.trials_of(position)]

    def answers() -> Iterator[tuple[int, Answer]]:
        with database.reading() as connection:
            for start in range(0, len(old_trials), _AT_ONCE):
                some = old_trials[start : start + _AT_ONCE]
                found = trials.answers_of(connection, origin.key, some)
                yield from ((new, found[t]) for new, t in enumerate(some, start) if t in found)

    candidate = origin.evaluation.candidate
    recorded = Recorded(
        candidate.name,
        candidate.digest,
        old.repeats if isinstance(old.repeats, int) else [old.repeats[p] for p in positions],
        answers,
        program=None if answered.issuperset(old_trials) else old.candidate,
        origin=origin,
    )
    facts = {"answers_from": origin.evaluation.id}
    return recorded, replace(options, settings=old.settings, provenance=facts)


def _old_positions(database: Database, old: Plan, benchmark: StoredBenchmark) -> list[int]:
    """Where each item was. An answer holds only for the same id and the same input."""
    if benchmark.dataset.digest == old.benchmark.dataset.digest:
        return list(range(benchmark.dataset.size))
    before, after = (
        [(item.id, digest_json(item.input)) for item in map(item_from, lines)]
        for lines in (
            item_lines(each.dataset, database.home.artifacts) for each in (old.benchmark, benchmark)
        )
    )
    positions = {identity: position for position, identity in enumerate(before)}
    if unanswered := [identity[0] for identity in after if identity not in positions]:
        raise InputError(
            f"The stored answers do not cover these new or changed inputs of "
            f"{benchmark.dataset.name}: {listed(unanswered)}. Run the candidate again."
        )
    return [positions[identity] for identity in after]
