"""The answers and scores of an evaluation's trials, and scores kept for reuse."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import Connection, and_, bindparam, func, select

from steelyard.core.evaluation import COSTS, Answer, Score
from steelyard.core.jsonvalues import from_json
from steelyard.store.database import insert_rows
from steelyard.store.schema import answers, reusable_scores, scores

_ANSWER = list(answers.c)[1:]
_SCORE = list(scores.c)[1:]
_SOME_KEYS = reusable_scores.c.key.in_(bindparam("keys", expanding=True))
_FORGET_SOME = reusable_scores.delete().where(_SOME_KEYS)


def add_answers(connection: Connection, key: int, rows: Iterable[tuple[int, Answer]]) -> None:
    insert_rows(connection, answers, ((key, trial, *astuple(answer)) for trial, answer in rows))


def add_scores(connection: Connection, key: int, rows: Iterable[tuple[int, Score]]) -> None:
    insert_rows(connection, scores, ((key, trial, *astuple(score)) for trial, score in rows))


def answered(connection: Connection, key: int) -> set[int]:
    return set(connection.scalars(select(answers.c.trial).filter_by(evaluation=key)))


def count_answered(connection: Connection, key: int) -> int:
    return connection.scalars(select(func.count()).where(answers.c.evaluation == key)).one()


def scored(connection: Connection, key: int) -> set[int]:
    return set(connection.scalars(select(scores.c.trial).filter_by(evaluation=key)))


def answers_of(connection: Connection, key: int, trials: Collection[int]) -> dict[int, Answer]:
    chosen = select(*_ANSWER).where(answers.c.evaluation == key, answers.c.trial.in_(trials))
    return {row[0]: Answer(*row[1:]) for row in connection.execute(chosen)}


def all_scores(connection: Connection, key: int) -> Iterator[Score]:
    """In the order of the trials."""
    ordered = select(*_SCORE[1:]).filter_by(evaluation=key).order_by(scores.c.trial)
    return (Score(*row) for row in connection.execute(ordered))


# Made once, as a report asks for a thousand items' trials, one item at a time.
_ALL_TRIALS = (
    select(*_ANSWER, *_SCORE[1:])
    .join_from(
        answers,
        scores,
        and_(answers.c.evaluation == scores.c.evaluation, answers.c.trial == scores.c.trial),
        isouter=True,
    )
    .where(
        answers.c.evaluation == bindparam("key"),
        answers.c.trial >= bindparam("start"),
        answers.c.trial < bindparam("stop"),
    )
    .order_by(answers.c.trial)
)


def all_trials(
    connection: Connection, key: int, only: range = range(2**31 - 1)
) -> Iterator[tuple[int, Answer, Score | None]]:
    """The trials that have an answer, in their order."""
    for row in connection.execute(
        _ALL_TRIALS, {"key": key, "start": only.start, "stop": only.stop}
    ):
        score = row[len(_ANSWER) :]
        yield row[0], Answer(*row[1 : len(_ANSWER)]), None if score[0] is None else Score(*score)


def count_scored(connection: Connection, key: int, *, reused: bool = True) -> int:
    chosen = select(func.count()).where(scores.c.evaluation == key)
    return connection.scalars(
        chosen if reused else chosen.where(scores.c.wall_s.is_not(None))
    ).one()


def progress(connection: Connection, key: int) -> dict[str, int]:
    """How many trials have finished with each outcome."""
    counts = select(scores.c.outcome, func.count()).filter_by(evaluation=key)
    rows = connection.execute(counts.group_by(scores.c.outcome).order_by(func.count().desc()))
    return {row[0]: row[1] for row in rows}


def outcomes(connection: Connection, key: int) -> Iterator[tuple[int, str]]:
    chosen = select(scores.c.trial, scores.c.outcome).filter_by(evaluation=key)
    return ((row[0], row[1]) for row in connection.execute(chosen))


def answer_starts(
    connection: Connection, key: int, trials: Collection[int], characters: int
) -> dict[int, tuple[str | None, str | None]]:
    """The start of each one's value, and its error."""
    start = func.substr(answers.c.value, 1, characters)
    chosen = select(answers.c.trial, start, answers.c.error).filter_by(evaluation=key)
    rows = connection.execute(chosen.where(answers.c.trial.in_(trials)))
    return {row[0]: (row[1], row[2]) for row in rows}


def mentioning(connection: Connection, key: int, text: str) -> list[int]:
    """The trials whose answer or error holds this text, in any letter case."""
    held = func.coalesce(answers.c.value, answers.c.error).icontains(text, autoescape=True)
    return list(connection.scalars(select(answers.c.trial).filter_by(evaluation=key).where(held)))


def costs(connection: Connection, key: int) -> list[tuple[Any, ...]]:
    """Each timed trial's number, and its `COSTS`."""
    timed = select(*(answers.c[name] for name in ("trial", *COSTS)))
    timed = timed.filter_by(evaluation=key).where(answers.c.wall_s.is_not(None))
    return list(map(tuple, connection.execute(timed)))


def candidate_errors(connection: Connection, key: int) -> Iterator[tuple[int, str]]:
    failed = select(answers.c.trial, answers.c.error).filter_by(evaluation=key)
    ordered = failed.where(answers.c.error.is_not(None)).order_by(answers.c.trial)
    return ((row[0], row[1]) for row in connection.execute(ordered))


def artifact_digests(connection: Connection) -> set[str]:
    """Of the artifacts of every trial in the store."""
    return {
        digest
        for column in (answers.c.artifacts, scores.c.artifacts, reusable_scores.c.artifacts)
        for names in connection.scalars(select(column).where(column.is_not(None)))
        for digest in from_json(names).values()
    }


def slow_trials(connection: Connection, key: int, least_s: float) -> dict[int, float]:
    """Seconds taken, for the trials whose candidate or evaluator took at least that long."""
    taken: dict[int, float] = {}
    for table in answers, scores:
        slow = select(table.c.trial, table.c.wall_s).filter_by(evaluation=key)
        for trial, wall_s in connection.execute(slow.where(table.c.wall_s >= least_s)):
            taken[trial] = taken.get(trial, 0.0) + wall_s
    return taken


def keep_for_reuse(connection: Connection, found: Mapping[str, Score]) -> None:
    if found:
        connection.execute(_FORGET_SOME, {"keys": list(found)})
        rows = ((key, *astuple(score)[:4]) for key, score in found.items())
        insert_rows(connection, reusable_scores, rows)


def reusable(connection: Connection, keys: Collection[str]) -> dict[str, Score]:
    rows = connection.execute(select(reusable_scores).where(_SOME_KEYS), {"keys": list(keys)})
    return {row[0]: Score(*row[1:]) for row in rows}
