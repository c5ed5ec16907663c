"""The request layer's one entrance: so many replies to each of some prompts."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import to_json
from steelyard.llm.budget import Budget
from steelyard.llm.cache import Arrival, ReplyCache, Reuse
from steelyard.llm.messages import Prompt, Request, Sampling
from steelyard.llm.model import Backend
from steelyard.llm.prices import Price, listed_price
from steelyard.llm.sending import Sender, Traffic, Wanted
from steelyard.store.database import Database
from steelyard.store.locks import locked

MAX_SAMPLES = 10_000


class Order(Struct, frozen=True, kw_only=True):
    """What to ask of a model for each prompt, and on what terms."""

    sampling: Sampling = field(default_factory=Sampling)
    samples: int = 1
    traffic: Traffic = field(default_factory=Traffic)
    reuse: Reuse = "all"
    price: Price | None = None
    """In place of the list price."""
    budget_usd: float | None = None
    """For the whole run, its interrupted attempts included."""

    def __post_init__(self) -> None:
        if not 1 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"--n-samples is {self.samples}. Give 1 to {MAX_SAMPLES:,}.")


class Asking:
    """Making one sends no prompt. Replies are fetched inside `running`."""

    def __init__(
        self, database: Database, backend: Backend, prompts: Sequence[Prompt], order: Order
    ) -> None:
        self.backend, self.prompts, self.order = backend, prompts, order
        model, content = backend.model, backend.content()
        self.pinned = bool(content or model.revision)
        """Whether the same model is sure to answer another time."""
        self.price = order.price or listed_price(model, backend.endpoint)
        self.settings: dict[str, Any] = {
            "model": model.name,
            "backend": model.backend,
            "endpoint": backend.endpoint or None,
            "revision": model.revision,
            "content": content,
            "sampling": order.sampling,
            "loading": model.loading,
        }
        """All that the replies depend on, but the prompts."""
        source = digest_json(to_json(self.settings))
        self.cache = ReplyCache(database, source, prompts, order.samples, self.pinned)
        self._lock = database.home.locks / self.cache.run_key

    @contextmanager
    def running(self) -> Iterator[None]:
        """The run is finished only if the block succeeds. Until then, another can go on with it."""
        with locked(self._lock, wait=False) as free:
            if not free:
                raise InputError("Another command is asking for the same replies. Wait for it.")
            self.cache.look(self.order.reuse)
            self.budget = Budget(self.order.budget_usd, self.price, self.cache.run.spent_usd)
            self._missing = self.cache.missing()
            self.asked = sum(map(len, self._missing))
            """How many replies the cache lacked."""
            self.resumed = self.cache.resumed()
            self._began_with = self._served_by() if self.resumed and not self.pinned else set()
            if self.asked:
                self.backend.start()
            self.cache.begin()
            yield
            self.cache.finish()

    @property
    def spent_usd(self) -> float | None:
        """By this run, with any request of unknown cost at its worst."""
        return self.budget.spent_usd if self.price else None

    def arrivals(
        self, wait_s: float, first: Sequence[int] = ()
    ) -> Generator[Sequence[Arrival], None, None]:
        """Every reply, cached or new. When none comes for `wait_s`, yields an empty batch.

        The prompts at the positions in `first` are sent before the others.
        """
        order = self.order
        sender = Sender(self.backend, order.traffic, self.budget, self._keep)
        positions = dict.fromkeys([*first, *range(len(self.prompts))])
        try:
            sender.start(
                Wanted(p, missing, Request(self.prompts[p], order.sampling, order.traffic.choices))
                for p in positions
                if (missing := self._missing[p])
            )
            for p in positions:
                if len(new := set(self._missing[p])) < order.samples:
                    yield [(p, n, reply) for n, reply in self.cache.get(p).items() if n not in new]
            while self.asked and (batch := sender.next_batch(wait_s)) is not None:
                yield batch
        finally:
            sender.stop()
        if sender.fault:
            raise sender.fault

    def _served_by(self) -> set[str]:
        held = (self.cache.get(position).values() for position in range(len(self.prompts)))
        return {reply.served_by for replies in held for reply in replies if reply.served_by}

    def _keep(self, arrivals: Sequence[Arrival], spent_usd: float) -> None:
        """A run does not resume with another model, unless a router had mixed them already."""
        names = {reply.served_by for _, _, reply in arrivals if reply.served_by}
        if len(self._began_with) == 1 and (others := names - self._began_with):
            self.cache.put([], spent_usd)
            raise InputError(
                f"This run began with {min(self._began_with)}, but {self.backend.model.name} is "
                f"now {min(others)}. Start it again, with --no-resume."
            )
        self.cache.put(arrivals, spent_usd)
