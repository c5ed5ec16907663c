"""Stored evaluations."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from steelyard.core.evaluation import Evaluation, State
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import Summary
from steelyard.core.versions import Version
from steelyard.store.schema import evaluations

_PARTS = ("benchmark", "dataset", "candidate")


class Stored(NamedTuple):
    key: int
    """What the evaluation's trials refer to it by."""
    evaluation: Evaluation
    plan: str


def add(
    connection: Connection, evaluation: Evaluation, plan: str, content_key: str | None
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
        provenance=to_json(evaluation.provenance),
        **values,
    )
    return Stored(connection.scalars(insert.returning(evaluations.c.key)).one(), evaluation, plan)


def set_state(
    connection: Connection,
    key: int,
    state: State,
    *,
    summary: Summary | None = None,
    error: str | None = None,
) -> None:
    text = None if summary is None else to_json(summary)
    update = evaluations.update().filter_by(key=key)
    connection.execute(update.values(state=state, summary=text, error=error))


def newest(connection: Connection, most: int | None, **columns: object) -> list[Stored]:
    """The evaluations with these values in their columns, newest first."""
    chosen = select(evaluations).filter_by(**columns).order_by(evaluations.c.key.desc()).limit(most)
    return [_stored(row) for row in connection.execute(chosen).mappings()]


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
        error=row["error"],
        provenance=from_json(row["provenance"]),
    )
    return Stored(row["key"], evaluation, row["plan"])
