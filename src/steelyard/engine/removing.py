"""Cancelling and deleting evaluations."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation
from steelyard.engine.inspecting import as_it_stands
from steelyard.store import evaluations, trials
from steelyard.store.database import Database
from steelyard.store.locks import locked

_STOPPING_S = 10.0


def cancel(database: Database, reference: str) -> None:
    """Its process stops within a second. Finished trials are kept, and it can be resumed."""
    with database.writing() as connection:
        stored = evaluations.find(connection, reference)
        if stored.evaluation.state == "complete":
            raise InputError(f"Evaluation {stored.evaluation.id} is complete already.")
        evaluations.set_state(connection, stored.key, "cancelled", "It was cancelled.")
    deadline = time.monotonic() + _STOPPING_S
    while time.monotonic() < deadline:
        with locked(database.home.locks / stored.evaluation.id, wait=False) as stopped:
            if stopped:
                return
        time.sleep(0.02)


def delete(database: Database, references: Sequence[str]) -> tuple[list[Evaluation], int]:
    """All of them or none. Returns them, and the bytes of artifacts that only they used."""
    home = database.home
    with ExitStack() as locks, database.writing() as connection:
        chosen = {(s := evaluations.find(connection, each)).key: s for each in references}
        for key, stored in chosen.items():
            if not locks.enter_context(locked(home.locks / stored.evaluation.id, wait=False)):
                raise InputError(f"Evaluation {stored.evaluation.id} is running. Cancel it first.")
            evaluations.delete(connection, key)
    now = time.time()
    with database.reading() as connection:
        kept = trials.artifact_digests(connection) | evaluations.item_tables(connection)
        others = [each.evaluation for each in evaluations.newest(connection, None, state="running")]
    # One that is running may have made artifacts that it has not yet recorded.
    running = (each for each in others if as_it_stands(database, each).state == "running")
    since = min((datetime.fromisoformat(each.created).timestamp() for each in running), default=now)
    return [stored.evaluation for stored in chosen.values()], home.outputs.free(kept, since)
