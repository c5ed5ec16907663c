"""Who runs a store's work: this machine's own processes, or a cluster's workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from steelyard.engine.dispatch import Dispatching, LocalExecutor, U
from steelyard.engine.plan import Plan
from steelyard.engine.wire import Job
from steelyard.store.database import Database


class Crew(AbstractContextManager["Crew", None], ABC):
    """A cluster's workers, as one evaluation or one question uses them."""

    waiting: str | None = None
    """What the work is held up by."""

    @abstractmethod
    def dispatch(self, job: Job, units: Iterable[U | None]) -> Dispatching[U]: ...

    @abstractmethod
    def check(self) -> None:
        """Raise if a pool has workers, but none of them can run its programs."""

    @abstractmethod
    def assemble(self, meanwhile: Callable[[], None]) -> None:
        """Wait until every pool has a worker, and `check` them."""

    @abstractmethod
    def scope(self) -> str | None:
        """A pure evaluator's, as its workers see it. It changes if one of another kind joins."""

    @abstractmethod
    def provenance(self) -> dict[str, Any]:
        """Of the workers that have run something."""


class ClusterStore(Database, ABC):
    """No user's code ever runs in a process that opens its store as one of these."""

    @abstractmethod
    def crew(self, plan: Plan | None, *, patient: bool, worker: str | None = None) -> Crew:
        """Unless `patient`, it goes first, and a pool with no worker is an error."""


Workers = LocalExecutor | Crew


def workers_for(
    database: Database, plan: Plan, size: int | None, *, patient: bool = True
) -> Workers:
    if isinstance(database, ClusterStore):
        # Only trials need the worker that holds the builds.
        return database.crew(plan, patient=patient, worker=plan.worker if patient else None)
    return LocalExecutor(1 if plan.exclusive and patient else size)
