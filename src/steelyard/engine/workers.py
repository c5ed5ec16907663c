"""Who runs a store's work: this machine's own processes, or a cluster's workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from steelyard.core.program import Purity
from steelyard.engine.dispatch import Dispatching, LocalExecutor, U
from steelyard.engine.machine_lock import machine_to
from steelyard.engine.plan import Plan
from steelyard.engine.reuse import purity_of
from steelyard.engine.wire import Job
from steelyard.store.database import Database
from steelyard.store.home import Home


class Workers(AbstractContextManager["Workers", None], ABC):
    """As one evaluation or one question uses them."""

    has_pools: bool
    """Whether programs that name different pools run apart."""
    waiting: str | None = None
    """What the work is held up by."""

    def __init__(self, plan: Plan | None) -> None:
        self._plan = plan

    @cached_property
    def purity(self) -> Purity | None:
        return purity_of(self._plan) if self._plan else None

    @abstractmethod
    def dispatch(self, job: Job, units: Iterable[U | None]) -> Dispatching[U]: ...

    @abstractmethod
    def marked(self, plan: Plan) -> Plan:
        """With what a resumed evaluation must know of the workers that began it."""

    @abstractmethod
    def check(self, inputs: Callable[[], None] = lambda: None) -> None:
        """Before publishing: raise for what can be found wrong without waiting for a worker."""

    @abstractmethod
    def assemble(self, inputs: Callable[[], None], meanwhile: Callable[[], None]) -> None:
        """After it: wait until all the programs can run, and make the checks that are left."""

    @abstractmethod
    def turn(self) -> AbstractContextManager[None]:
        """Held while trials run, so that nothing runs beside a timing."""

    @abstractmethod
    def scope(self) -> str | None:
        """A pure evaluator's, as its workers see it. It changes if one of another kind joins."""

    @abstractmethod
    def provenance(self) -> dict[str, Any]:
        """Of the other machines that have run something."""


class _Processes(Workers):
    has_pools = False

    def __init__(self, home: Home, plan: Plan, size: int | None) -> None:
        super().__init__(plan)
        self._home, self._is_exclusive, self._pool = home, plan.exclusive, LocalExecutor(size)

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def dispatch(self, job: Job, units: Iterable[U | None]) -> Dispatching[U]:
        return self._pool.dispatch(job, units)

    def marked(self, plan: Plan) -> Plan:
        return replace(plan, on_cluster=False, scope=self.scope())

    def check(self, inputs: Callable[[], None] = lambda: None) -> None:
        inputs()

    def assemble(self, inputs: Callable[[], None], meanwhile: Callable[[], None]) -> None:
        pass

    def turn(self) -> AbstractContextManager[None]:
        return machine_to(self._home, itself=self._is_exclusive)

    def scope(self) -> str | None:
        return self.purity.scope if self.purity else None

    def provenance(self) -> dict[str, Any]:
        return {}


class ClusterStore(Database, ABC):
    """No user's code ever runs in a process that opens its store as one of these."""

    @abstractmethod
    def crew(self, plan: Plan | None, *, patient: bool) -> Workers:
        """Unless `patient`, it goes first, and a pool with no worker is an error."""


def workers_for(
    database: Database, plan: Plan, size: int | None, *, patient: bool = True
) -> Workers:
    if isinstance(database, ClusterStore):
        return database.crew(plan, patient=patient)
    return _Processes(database.home, plan, 1 if plan.exclusive and patient else size)
