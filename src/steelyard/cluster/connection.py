"""A lasting connection to a Dask scheduler, which comes back by itself when the scheduler does."""

import asyncio
import logging
import re
import threading
import time
import uuid
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from msgspec import msgpack
from msgspec.structs import replace

from steelyard.cluster import tasks
from steelyard.cluster.bundles import Depot
from steelyard.cluster.messages import (
    CHUNK_BYTES,
    POOL_RESOURCE,
    Delivery,
    Inquiry,
    Interim,
    Member,
    Order,
    Outcome,
    Survey,
    Want,
)
from steelyard.core.errors import Outage, PlatformError, SteelyardError
from steelyard.engine.worker import is_disk_full
from steelyard.store.artifacts import Artifacts
from steelyard.store.home import Home

T = TypeVar("T")

_POLL_INTERVAL_S = 0.5
_TIMEOUT_S = 10
_DASKS_OBJECT = re.compile(r"^in <.*?>: ")
_SILENT = "it does not answer"


class WorkerLost(Exception):
    pass


class Connection:
    """Any thread may use it. A call that the scheduler's absence spoils raises `Outage`."""

    def __init__(self, address: str, security: Any, home: Home) -> None:
        self.address, self._security, self._home = address, security, home
        self._depot = Depot(home)
        self.members: dict[str, Member] = {}
        self.trouble: str | None = "it has not answered yet"
        """Why the scheduler cannot be reached, if it cannot."""
        self.topic = f"steelyard-{uuid.uuid4().hex}"
        self.interims: dict[str, Outcome | None] = {}
        """The latest, by the ticket of each order that is under way."""
        self.tried = threading.Event()
        """Set once it has connected, or has failed to. A busy scheduler gets a few tries."""
        self._client: Any = None
        self._calls: set[asyncio.Task[Any]] = set()
        for name in "distributed", "tornado", "asyncio":  # what matters is in `trouble`
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(), self._loop)

    def close(self) -> None:
        self._watching.cancel()
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(self._hang_up(gently=True), self._loop).result(3)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def refresh(self) -> None:
        """For a worker that has only just joined."""
        with suppress(Exception):
            self._call(self._look()).result(_TIMEOUT_S)

    def submit(self, order: Order, addresses: Sequence[str], priority: float) -> Future[Outcome]:
        self.interims[order.ticket] = None
        return self._call(self._run(msgpack.encode(order), list(addresses), priority))

    def survey(self, address: str, inquiry: Inquiry) -> Future[Survey]:
        async def ask() -> Survey:
            found = await self._on(address, tasks.survey, msgpack.encode(inquiry))
            return msgpack.decode(found, type=Survey)

        return self._call(ask())

    def end(self, run: str, addresses: Sequence[str]) -> None:
        async def tell() -> None:
            await self._client.run(tasks.end, run, workers=list(addresses), on_error="ignore")

        self._call(tell())

    def _call(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        async def tracked() -> T:
            task = asyncio.current_task()
            assert task
            self._calls.add(task)
            client = self._client
            try:
                if client is None:
                    work.close()
                    raise Outage("The scheduler is away.")
                return await work
            except SteelyardError:
                raise
            except (Exception, asyncio.CancelledError) as error:
                # A client that has given up its scheduler fails in ways of its own.
                is_cut_off = isinstance(error, OSError | asyncio.CancelledError)
                if is_disk_full(error) or not (is_cut_off or client.status != "running"):
                    raise
                raise Outage(f"The scheduler or a worker went away: {error}") from None
            finally:
                self._calls.discard(task)

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop)

    async def _watch(self) -> None:
        scheduler, patient_until = None, time.monotonic() + _TIMEOUT_S
        while True:
            try:
                if self._client is None:
                    client = Client(
                        self.address,
                        security=self._security,
                        asynchronous=True,
                        timeout=3,
                        set_as_default=False,
                    )
                    try:
                        await client
                    except BaseException:
                        await client.close()
                        raise
                    client.subscribe_topic(self.topic, self._hear)
                    self._client, scheduler = client, client.scheduler_comm
                await asyncio.wait_for(
                    self._look(), 6 * _TIMEOUT_S if self._client.status == "running" else 0
                )
                # Dask may have reconnected by itself, and so lost our tasks and our topic.
                if self._client.scheduler_comm is not scheduler:
                    raise ConnectionError("it was restarted")
                self.trouble = None
            except Exception as error:
                self.trouble = _DASKS_OBJECT.sub("", str(error.__cause__ or error)) or _SILENT
                await self._hang_up(gently=False)
            if self.trouble != _SILENT or time.monotonic() > patient_until:
                self.tried.set()
            await asyncio.sleep(_POLL_INTERVAL_S)

    async def _look(self) -> None:
        found = await self._client.scheduler.identity(n_workers=-1)
        self.members = {
            address: _member(address, each) for address, each in found["workers"].items()
        }

    async def _hang_up(self, *, gently: bool) -> None:
        if gently and self._calls:
            await asyncio.wait(self._calls, timeout=1)
        client, self._client, self.members = self._client, None, {}
        for task in self._calls:
            task.cancel()
        if client:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 2)

    async def _run(self, order: bytes, addresses: list[str], priority: float) -> Outcome:
        key = f"steelyard-{uuid.uuid4().hex}"
        future = self._client.submit(
            tasks.run_order, order, key=key, workers=addresses, priority=priority
        )
        try:
            outcome = msgpack.decode(await future, type=Outcome)
        except KilledWorker:
            raise WorkerLost from None
        except Exception as error:
            if future.status == "error":
                raise PlatformError(f"A worker could not take its task: {error}.") from None
            raise Outage(str(error)) from None
        finally:
            future.release()
        await self._keep_outputs(outcome)
        if outcome.derived:
            await asyncio.to_thread(self._depot.keep, outcome.derived, outcome.worker)
        return outcome

    async def _keep_outputs(self, outcome: Outcome) -> None:
        outputs = self._home.outputs
        for digest, content in outcome.outputs.items():
            if content is not None:
                await asyncio.to_thread(outputs.put, content)
            elif outputs.path(digest).exists():
                await asyncio.to_thread(outputs.put_file, outputs.path(digest))
            else:
                with ExitStack() as receiving:
                    file = receiving.enter_context(outputs.receiving(digest))
                    while chunk := await self._on(
                        outcome.worker, tasks.output, digest, file.tell()
                    ):
                        file.write(chunk)
                    await asyncio.to_thread(receiving.pop_all().close)

    async def _take(self, interim: Interim) -> None:
        await self._keep_outputs(interim.outcome)
        if latest := self.interims.get(interim.ticket):
            is_same = latest.attempt == interim.outcome.attempt
            if is_same and len(latest.events) < len(interim.outcome.events):
                self.interims[interim.ticket] = replace(interim.outcome, doing=latest.doing)

    async def _on(self, address: str, function: Any, *arguments: Any) -> Any:
        return (await self._client.run(function, *arguments, workers=[address]))[address]

    def _hear(self, event: tuple[float, dict[str, bytes]]) -> None:
        message = msgpack.decode(event[1]["message"], type=Want | Interim)
        if isinstance(message, Want):
            self._call(self._deliver(message))
        elif message.ticket in self.interims:
            # Results count once their artifacts are here. What the worker is doing counts at once,
            # as it may die before that.
            said, latest = message.outcome, self.interims.get(message.ticket)
            events = latest.events if latest and latest.attempt == said.attempt else []
            self.interims[message.ticket] = replace(said, events=events)
            self._call(self._take(message))

    async def _deliver(self, want: Want) -> None:
        """The worker is let go even if this fails. It then says what it lacks."""
        artifacts = self._home.shelf(want.shelf)
        try:
            while True:
                try:
                    absent = set(await asyncio.to_thread(artifacts.fetch, want.digests))
                    break
                except Outage:
                    await asyncio.sleep(2)
            parts = _deliveries(want, absent, artifacts, self._depot)
            while delivery := await asyncio.to_thread(next, parts, None):
                await self._on(want.worker, tasks.deliver, msgpack.encode(delivery))
        except Exception:
            await self._on(
                want.worker, tasks.deliver, msgpack.encode(Delivery(want.ticket, [], True))
            )


def _deliveries(
    want: Want, absent: set[str], artifacts: Artifacts, depot: Depot
) -> Iterator[Delivery]:
    chunks: list[tuple[str, bytes, bool]] = []
    bundles, size, unsent = depot.news_for(want.worker) if want.derived else [], 0, set(absent)
    for key, source in want.derived.items():
        if bundle := depot.get(key):
            unsent.add(source)
            bundles.append(bundle)
            if (size := size + len(bundle)) >= CHUNK_BYTES:
                yield Delivery(want.ticket, [], False, bundles)
                bundles, size = [], 0
    for digest in (each for each in want.digests if each not in unsent):
        with artifacts.open(digest) as file:
            is_last = False
            while not is_last:
                content = file.read(CHUNK_BYTES)
                chunks.append((digest, content, is_last := len(content) < CHUNK_BYTES))
                if (size := size + len(content)) >= CHUNK_BYTES:
                    yield Delivery(want.ticket, chunks, False, bundles)
                    chunks, bundles, size = [], [], 0
    yield Delivery(want.ticket, chunks, True, bundles)


def _member(address: str, facts: dict[str, Any]) -> Member:
    """A plain Dask worker is in `cpu` or, with a `GPU` resource, in `gpu`."""
    resources = facts["resources"]
    named = (
        each.removeprefix(POOL_RESOURCE) for each in resources if each.startswith(POOL_RESOURCE)
    )
    pool = next(named, "gpu" if "GPU" in resources else "cpu")
    return Member(address, str(facts["name"]), pool, facts["nthreads"])
