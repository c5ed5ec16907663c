"""Stored evaluations."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation, Runtime, State
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import Summary
from steelyard.core.versions import Version, parse_reference
from steelyard.core.wording import listed, printable
from steelyard.store.schema import evaluations

_PARTS = ("benchmark", "dataset", "candidate")
_NEWEST_FIRST = select(evaluations).order_by(evaluations.c.key.desc())
# Made once, as a run executes it twenty times a second.
_ADD_ELAPSED = (
    evaluations.update()
    .where(evaluations.c.key == bindparam("chosen"))
    .values(elapsed_s=evaluations.c.elapsed_s + bindparam("seconds"))
    .returning(evaluations.c.state)
)


class Stored(NamedTuple):
    key: int
    """What the evaluation's trials refer to it by."""
    evaluation: Evaluation
    plan: str
    item_table: str | None = None
    elapsed_s: float = 0.0
    submitter: str | None = None
    """The name of the token, for one that a server runs."""
    exit_status: int | None = None
    """Of the error that stopped it."""


def add(
    connection: Connection,
    evaluation: Evaluation,
    plan: str,
    content_key: str | None,
    submitter: str | None = None,
) -> Stored:
    """Evaluations with the same `content_key` must come to the same results."""
    values = {
        f"{part}_{field}": getattr(getattr(evaluation, part), field)
        for part in _PARTS
        for field in Version.__struct_fields__
    }
    insert = evaluations.insert().values(
        id=evaluation.id,
        state=evaluation.state,
        trials=evaluation.trials,
        created=evaluation.created,
        plan=plan,
        content_key=content_key,
        submitter=submitter,
        provenance=to_json(evaluation.provenance),
        **values,
    )
    key = connection.scalars(insert.returning(evaluations.c.key)).one()
    return Stored(key, evaluation, plan, submitter=submitter)


def set_state(
    connection: Connection, key: int, state: State, error: str | None = None, exit_status: int = 3
) -> None:
    """A complete evaluation stays so."""
    unfinished = evaluations.update().filter_by(key=key).where(evaluations.c.state != "complete")
    cause = {"error": error and printable(error), "exit_status": exit_status if error else None}
    connection.execute(unfinished.values(state=state, waiting=None, **cause))


def set_columns(connection: Connection, key: int, **columns: object) -> None:
    connection.execute(evaluations.update().filter_by(key=key).values(**columns))


def complete(
    connection: Connection, key: int, summary: str, runtime: Runtime | None, item_table: str
) -> None:
    results = {
        "summary": summary,
        "runtime": runtime and to_json(runtime),
        "item_table": item_table,
    }
    update = evaluations.update().filter_by(key=key)
    connection.execute(update.values(state="complete", error=None, waiting=None, **results))


def add_elapsed(connection: Connection, key: int, seconds: float) -> State:
    """Returns its state, as another process may have cancelled it."""
    state: State = connection.scalars(_ADD_ELAPSED, {"chosen": key, "seconds": seconds}).one()
    return state


def state_of(connection: Connection, key: int) -> State:
    state: State = connection.scalars(select(evaluations.c.state).filter_by(key=key)).one()
    return state


def delete(connection: Connection, key: int) -> None:
    connection.execute(evaluations.delete().filter_by(key=key))


def newest(connection: Connection, most: int | None, **columns: object) -> list[Stored]:
    """The evaluations with these values in their columns, newest first."""
    chosen = _NEWEST_FIRST.filter_by(**columns).limit(most)
    return [_stored(row) for row in connection.execute(chosen).mappings()]


def find(connection: Connection, reference: str, preferred: str | None = None) -> Stored:
    """By the start of its id, or as the newest evaluation of `CANDIDATE@NUMBER`.

    Among those, the ones on the benchmark with the `preferred` digest come first.
    """
    if "@" in reference:
        name, number = parse_reference(reference)
        own = {"candidate_name": name, "candidate_number": number}
        found = newest(connection, 1, benchmark_digest=preferred, **own) or newest(
            connection, 1, **own
        )
    else:
        start = reference.strip().lower() or "?"
        starts = _NEWEST_FIRST.where(evaluations.c.id.startswith(start, autoescape=True))
        found = newest(connection, 1, id=start) or list(
            map(_stored, connection.execute(starts).mappings())
        )
    if len(found) > 1:
        ids = listed([each.evaluation.id for each in found], 3)
        raise InputError(f"{reference!r} is the start of several evaluations: {ids}. Give more.")
    if not found:
        raise InputError(
            f"There is no evaluation {reference!r}. `steelyard benchmark list` shows them."
        )
    return found[0]


def item_tables(connection: Connection) -> set[str]:
    return set(connection.scalars(select(evaluations.c.item_table)))


def _stored(row: Any) -> Stored:
    benchmark, dataset, candidate = (
        Version(*(row[f"{part}_{field}"] for field in Version.__struct_fields__)) for part in _PARTS
    )
    evaluation = Evaluation(
        id=row["id"],
        benchmark=benchmark,
        dataset=dataset,
        candidate=candidate,
        state=row["state"],
        trials=row["trials"],
        created=row["created"],
        summary=row["summary"] and Summary(**from_json(row["summary"])),
        runtime=row["runtime"] and Runtime(**from_json(row["runtime"])),
        error=row["error"],
        provenance=from_json(row["provenance"]),
        waiting=row["waiting"],
    )
    return Stored(row["key"], evaluation, *(row[name] for name in Stored._fields[2:]))
