"""Lists of evaluations that stay quick in a large store, as they read no plan or provenance."""

from typing import NamedTuple

from sqlalchemy import Connection, Executable, func, select

from steelyard.core.evaluation import State
from steelyard.core.jsonvalues import from_json
from steelyard.core.versions import Version
from steelyard.store.schema import evaluations

_C = evaluations.c
_BENCHMARK = (_C.benchmark_name, _C.benchmark_number)
_BRIEFS = select(
    _C.id, *_BENCHMARK, _C.candidate_name, _C.candidate_number, _C.state, _C.created, _C.summary
).order_by(_C.key.desc())


class Brief(NamedTuple):
    id: str
    benchmark: str
    candidate_name: str
    candidate: str
    state: State
    created: str
    metrics: dict[str, float]


class Activity(NamedTuple):
    newest: int
    """The key of a benchmark's newest evaluation."""
    evaluations: int


def briefs(
    connection: Connection, most: int | None = None, skip: int = 0, **columns: object
) -> list[Brief]:
    """Newest first."""
    return _briefs(connection, _BRIEFS.filter_by(**columns).limit(most).offset(skip))


def count(connection: Connection, **columns: object) -> int:
    return connection.scalars(
        select(func.count()).select_from(evaluations).filter_by(**columns)
    ).one()


def columns_of(benchmark: Version) -> dict[str, object]:
    return {"benchmark_name": benchmark.name, "benchmark_number": benchmark.number}


def stamp(connection: Connection, benchmark: Version) -> tuple[int, ...]:
    """It changes whenever the benchmark's complete evaluations do."""
    totals = select(func.count(), func.coalesce(func.sum(_C.key), 0)).select_from(evaluations)
    chosen = totals.filter_by(state="complete", **columns_of(benchmark))
    return tuple(connection.execute(chosen).one())


def activity(connection: Connection) -> list[Activity]:
    """Of each benchmark, the last used first."""
    newest = func.max(_C.key)
    grouped = select(newest, func.count()).group_by(*_BENCHMARK).order_by(newest.desc())
    return [Activity(*row) for row in connection.execute(grouped)]


def briefs_of(connection: Connection, keys: list[int]) -> list[Brief]:
    return _briefs(connection, _BRIEFS.where(_C.key.in_(keys)))


def _briefs(connection: Connection, chosen: Executable) -> list[Brief]:
    return [
        Brief(
            id,
            f"{benchmark}@{benchmark_number}",
            name,
            f"{name}@{number}",
            state,
            created,
            from_json(summary)["metrics"] if summary else {},
        )
        for id, benchmark, benchmark_number, name, number, state, created, summary in (
            connection.execute(chosen)
        )
    ]
