"""Which of a cluster's workers can serve a run, and what they are."""

import platform
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from msgspec.structs import replace

from steelyard.cluster.connection import Connection
from steelyard.cluster.dispatch import ClusterDispatch
from steelyard.cluster.messages import Inquiry, Member, Survey
from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.core.release import VERSION
from steelyard.core.wording import listed
from steelyard.engine.dispatch import U
from steelyard.engine.plan import Plan
from steelyard.engine.requirements import packages_of
from steelyard.engine.reuse import is_pure
from steelyard.engine.wire import Job
from steelyard.engine.workers import ClusterStore, Workers
from steelyard.store.artifacts import Artifacts
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home

_PATIENCE_S = 15.0
_SURVEY_S = 30.0
_STRAGGLERS_S = 3.0
_SURVEY_AGAIN_S = 2.0
_LOOK_AGAIN_S = 0.05
_GIVE_WAY_S = 5.0


class GaveWay(Outage):
    """The run's pools have workers that cannot serve it, and other runs are waiting for them."""


class DaskStore(ClusterStore):
    def __init__(self, home: Home, connection: Connection, url: str | None = None) -> None:
        super().__init__(home, url)
        self.connection = connection

    def crew(self, plan: Plan | None, *, patient: bool) -> "DaskCrew":
        inquiries = _inquiries(plan, self.home.artifacts, only_reducing=not patient)
        worker = plan.worker if plan and patient else None  # only trials need its builds
        return DaskCrew(self.connection, inquiries, plan, patient=patient, worker=worker)

    def require_same_workers(self, stored: Stored) -> None:
        """A verdict from before a package was installed must not stand beside those from after."""
        earlier = stored.evaluation.provenance.get("workers", {}).values()
        if then := {each["scope"] for each in earlier if "scope" in each}:
            (crew := self.crew(Plan.from_text(stored.plan), patient=True)).check()
            if crew.scopes() and then.isdisjoint(crew.scopes()):
                raise InputError(
                    f"Evaluation {stored.evaluation.id} began on workers with another processor, "
                    "Python or set of packages. Run its command again."
                )


class DaskCrew(Workers):
    has_pools = True

    def __init__(
        self,
        connection: Connection,
        inquiries: dict[str, Inquiry],
        plan: Plan | None,
        *,
        patient: bool,
        worker: str | None,
    ) -> None:
        super().__init__(plan)
        self.connection, self.run = connection, uuid.uuid4().hex
        # Older evaluations go first, so that a slot is not set up for each in turn.
        self.priority = -time.time() if patient else 0.0
        self.used: dict[str, Member] = {}
        """Those that have run something, by their lives."""
        self.setback: str | None = None
        """Why the last results were lost, if they were."""
        self.is_in_the_way: Callable[[], bool] = lambda: False
        """Whether others cannot start until this run stops."""
        self._inquiries, self._patient, self._only = inquiries, patient, worker
        self._main_pool = plan and (plan.candidate or plan.benchmark.evaluator).needs.pool
        self._surveys: dict[str, tuple[Future[Survey], float]] = {}
        self._fault_at: dict[str, str | None] = {}
        """By each one's last answer, which holds while it is asked again."""
        self._unanswered_since: dict[str, float] = {}
        self._admitted: dict[str, Survey] = {}
        """By life, with those that have gone."""
        self._life_at: dict[str, str] = {}
        self._waiting_since: float | None = None

    def __exit__(self, *_: object) -> None:
        if self.used:
            self.connection.end(self.run, [each.address for each in self.used.values()])

    def dispatch(self, job: Job, units: Iterable[U | None]) -> ClusterDispatch[U]:
        return ClusterDispatch(self, job, units)

    def members(self, pool: str) -> list[Member]:
        """Those that are known to have what the pool's programs need."""
        return [each for each in self._present(pool) if self._is_fit(each)]

    def life_of(self, member: Member) -> str:
        return self._life_at[member.address]

    def has_restarted(self, address: str, life: str) -> None:
        """What was known of the worker at that address may no longer hold."""
        if self._life_at.get(address, life) != life:
            del self._life_at[address], self._surveys[address], self._fault_at[address]

    def marked(self, plan: Plan) -> Plan:
        return replace(plan, on_cluster=True, scope=None)

    def turn(self) -> AbstractContextManager[None]:
        return nullcontext()  # each worker takes its own

    def check(self, inputs: Callable[[], None] = lambda: None) -> None:
        """The inputs wait, as the candidate's pool may be empty or busy."""
        self.connection.refresh()
        for pool in self._inquiries:
            self.members(pool)
        deadline = time.monotonic() + _SURVEY_S
        wait([future for future, _ in self._surveys.values()], _STRAGGLERS_S)
        for pool in self._inquiries:
            while not self.members(pool):
                if faults := self._faults(pool):
                    causes = listed(faults, 3)
                    raise InputError(f"No worker in the pool {pool} can run this: {causes}.")
                have_answered = all(each.address in self._fault_at for each in self._present(pool))
                if have_answered or time.monotonic() >= deadline:
                    break
                time.sleep(_LOOK_AGAIN_S)

    def assemble(self, inputs: Callable[[], None], meanwhile: Callable[[], None]) -> None:
        if not self._surveys:
            self.check()
        while empty := [pool for pool in self._inquiries if not self.members(pool)]:
            self.held_up_by(empty)
            meanwhile()
            time.sleep(0.2)
            if any(map(self._present, empty)):
                self.check()
        self.held_up_by([])
        inputs()

    def held_up_by(self, pools: list[str]) -> None:
        """Say which pools have work but no worker."""
        if not pools:
            self.waiting, self._waiting_since = self.setback, None
            return
        self._waiting_since = self._waiting_since or time.monotonic()
        faults = [fault for pool in pools for fault in self._faults(pool)]
        silent = self._silent(pools)
        if self.connection.trouble:
            self.waiting = absence(self.connection, pools[0])
        elif faults:
            self.waiting = f"No worker can run this: {listed(faults, 3)}."
        elif self._only or not any(map(self._present, pools)):
            self.waiting = (
                f"The worker {self._only} has this run's builds, and is away. If it has lost "
                "them, cancel this evaluation and run the command again."
                if self._only
                else absence(self.connection, pools[0])
            )
        elif silent:
            self.waiting = (
                f"The scheduler gets no answer from {listed(silent, 3)}. Give each worker a "
                "--host and a --port at which the scheduler can reach it."
            )
        waited_s = time.monotonic() - self._waiting_since
        if not self._patient and self.waiting and (faults or waited_s > _PATIENCE_S):
            raise PlatformError(self.waiting)
        if (faults or self._only or silent) and waited_s >= _GIVE_WAY_S and self.is_in_the_way():
            raise GaveWay(self.waiting)

    def scopes(self) -> list[str]:
        return sorted({each.scope for each in self._admitted.values() if each.scope})

    def scope(self) -> str | None:
        return digest_json(scopes) if (scopes := self.scopes()) else None

    def provenance(self) -> dict[str, Any]:
        if not self.used:
            return {}
        main = min(self.used, key=lambda life: self.used[life].pool != self._main_pool)
        workers = {}
        for life, member in self.used.items():
            survey = self._admitted[life]
            facts = {
                name: survey.provenance[name] for name in ("machine", "interpreter", "devices")
            }
            facts |= {"scope": survey.scope} if survey.scope else {}
            workers[survey.name] = {"pool": member.pool, **facts}
        shared = self._admitted[main].provenance
        return {name: shared[name] for name in ("machine", "interpreter", "packages")} | {
            "workers": workers
        }

    def _present(self, pool: str) -> list[Member]:
        return [each for each in self.connection.members.values() if each.pool == pool]

    def _is_fit(self, member: Member) -> bool:
        if member.address in self._life_at:
            return True
        future, asked_at = self._surveys.get(member.address, (None, 0.0))
        if future:
            if not future.done():
                return False
            fault = self._fault_at[member.address] = _fault_of(future)
            survey = None if fault or future.exception() else future.result()
            if survey and self._only in (None, survey.holder):
                self._admitted[survey.life], self._life_at[member.address] = survey, survey.life
                return True
        if future is None or time.monotonic() - asked_at > _SURVEY_AGAIN_S:
            inquiry = self._inquiries.get(member.pool, Inquiry([], None))
            if future is None or not isinstance(future.exception(), Outage):
                self._unanswered_since[member.address] = time.monotonic()
            self._surveys[member.address] = (
                self.connection.survey(member.address, inquiry),
                time.monotonic(),
            )
        return False

    def _silent(self, pools: list[str]) -> list[str]:
        """A worker behind a firewall can join, but nothing can be asked of it."""
        now = time.monotonic()
        return [
            f"{each.name} at {each.address}"
            for pool in pools
            for each in self._present(pool)
            if now - self._unanswered_since.get(each.address, now) >= _SURVEY_S
        ]

    def _faults(self, pool: str) -> list[str]:
        """Empty unless every worker of the pool has one."""
        faults = {each.name: self._fault_at.get(each.address) for each in self._present(pool)}
        return [f"{name} {fault}" for name, fault in faults.items()] if all(faults.values()) else []


def absence(connection: Connection, pool: str) -> str:
    """Why a pool has no members."""
    if trouble := connection.trouble:
        return f"The scheduler cannot be reached: {trouble}."
    return f"The pool {pool} has no workers. Start one: steelyard worker --pool {pool}"


def pools_of(plan: Plan) -> frozenset[str]:
    programs = plan.candidate, plan.benchmark.evaluator, plan.benchmark.reducer
    return frozenset(each.needs.pool for each in programs if each)


def _fault_of(future: Future[Survey]) -> str | None:
    if error := future.exception():
        return None if isinstance(error, Outage) else f"cannot run Steelyard ({error})"
    survey = future.result()
    python = survey.provenance["interpreter"].rpartition(" ")[2]
    if survey.provenance["steelyard"] != VERSION:
        return f"has Steelyard {survey.provenance['steelyard']}, not {VERSION}"
    if tuple(python.split(".")[:2]) != platform.python_version_tuple()[:2]:
        return f"has Python {python}, not {platform.python_version()}"
    return f"lacks the package {listed(survey.missing)}" if survey.missing else None


def _inquiries(
    plan: Plan | None, artifacts: Artifacts, *, only_reducing: bool
) -> dict[str, Inquiry]:
    """By pool."""
    if plan is None:
        return {}
    benchmark = plan.benchmark
    placed = [
        (each, benchmark.reducer.needs.pool) for each in (benchmark.reducer, benchmark.figures)
    ]
    if not only_reducing:
        placed += [
            (each, each.needs.pool) for each in (plan.candidate, benchmark.evaluator) if each
        ]
    packages: dict[str, set[str]] = defaultdict(set)
    for program, pool in placed:
        packages[pool] |= packages_of(program, artifacts) if program else set()
    pure_in = not only_reducing and is_pure(plan) and benchmark.evaluator.needs.pool
    return {
        pool: Inquiry(sorted(names), plan.to_text() if pool == pure_in else None)
        for pool, names in packages.items()
    }
