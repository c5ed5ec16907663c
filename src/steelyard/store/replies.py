"""Models' replies, and the runs that are still asking for them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from steelyard.store.database import insert_rows
from steelyard.store.schema import replies, unfinished_runs

_PROMPTS_AT_ONCE = 500
_SOME_PROMPTS = replies.c.prompt.in_(bindparam("prompts", expanding=True))
_OF_PROMPT = select(replies.c.sample, replies.c.run, replies.c.reply).where(
    replies.c.prompt == bindparam("prompt")
)


class Run(NamedTuple):
    key: str
    """The same for every attempt at the same requests."""
    id: str
    """A later run's sorts after an earlier one's."""
    refresh: bool
    spent_usd: float
    started: str


def unfinished_run(connection: Connection, key: str) -> Run | None:
    row = connection.execute(select(unfinished_runs).filter_by(key=key)).first()
    return Run(*row) if row else None


def begin_run(connection: Connection, run: Run) -> None:
    end_run(connection, run)
    connection.execute(unfinished_runs.insert(), run._asdict())


def set_spent(connection: Connection, run: Run, spent_usd: float) -> None:
    connection.execute(unfinished_runs.update().filter_by(key=run.key).values(spent_usd=spent_usd))


def end_run(connection: Connection, run: Run) -> None:
    connection.execute(unfinished_runs.delete().filter_by(key=run.key))


def add(connection: Connection, rows: Iterable[tuple[str, int, str, str]]) -> None:
    """Each row is a prompt's key, the sample's index, the run's id and the reply."""
    insert_rows(connection, replies, rows)


def held(connection: Connection, prompts: Sequence[str]) -> Iterator[tuple[str, int, str]]:
    """The prompt, sample and run of each reply. Of one sample's replies, the newest comes last."""
    chosen = select(*list(replies.c)[:3]).where(_SOME_PROMPTS).order_by(replies.c.run)
    for some in _chunks(prompts):
        yield from ((row[0], row[1], row[2]) for row in connection.execute(chosen, some))


def of_prompt(connection: Connection, prompt: str) -> dict[tuple[int, str], str]:
    """By sample and run."""
    return {(row[0], row[1]): row[2] for row in connection.execute(_OF_PROMPT, {"prompt": prompt})}


def delete(connection: Connection, prompts: Sequence[str], run_id: str) -> None:
    for some in _chunks(prompts):
        connection.execute(replies.delete().filter_by(run=run_id).where(_SOME_PROMPTS), some)


def _chunks(prompts: Sequence[str]) -> Iterator[dict[str, Sequence[str]]]:
    for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
        yield {"prompts": prompts[start : start + _PROMPTS_AT_ONCE]}
