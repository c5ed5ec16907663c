"""On a worker: gets what programs lack from the run's owner, in few round trips."""

import re
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import BinaryIO

from steelyard.cluster.bundles import unbundle
from steelyard.cluster.messages import Delivery, Order, Want
from steelyard.core.errors import PlatformError
from steelyard.engine.wire import Parcel
from steelyard.store.artifacts import Artifacts
from steelyard.store.cache import derived_key
from steelyard.store.home import Home

_QUOTED_DIGEST = re.compile(rb'"([0-9a-f]{64})"')


class Shortfall:
    """Of one order. When a unit lacks what it names, the other units are likely to lack theirs."""

    def __init__(self, order: Order, home: Home, worker: str) -> None:
        self._order, self._home, self._worker = order, home, worker
        self._asked: set[tuple[str, str | None]] = set()

    def want_for(self, parcel: Parcel) -> Want | None:
        """None if the owner has said already that it has no such bundle."""
        digests, recipe = parcel.digests, parcel.recipe
        if self._named.keys() >= set(digests):
            if (parcel.shelf, recipe) not in self._asked:
                self._asked.add((parcel.shelf, recipe))
                digests = list(self._named)
            elif recipe:
                return None
        derived = {}
        if recipe:
            keyed = ((derived_key(recipe, each), each) for each in digests)
            derived = {key: source for key, source in keyed if key not in self._home.cache}
            digests = list(derived.values())
        shelf = self._home.shelf(parcel.shelf)
        lacking = [each for each in digests if not shelf.path(each).exists()]
        return Want(uuid.uuid4().hex, self._worker, parcel.shelf, lacking, derived)

    @cached_property
    def _named(self) -> dict[str, None]:
        found = (each for unit, _ in self._order.units for each in _QUOTED_DIGEST.findall(unit))
        return dict.fromkeys(map(bytes.decode, found))


class _Awaited(ExitStack):
    def __init__(self, artifacts: Artifacts) -> None:
        super().__init__()
        self.artifacts, self.arrived = artifacts, threading.Event()
        self.file: BinaryIO | None = None


class Deliveries:
    """Those that are on their way."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._awaited: dict[str, _Awaited] = {}

    def fetch(
        self, want: Want, send: Callable[[Want], None], is_wanted: Callable[[], bool]
    ) -> None:
        awaited = self._awaited[want.ticket] = _Awaited(self._home.shelf(want.shelf))
        try:
            send(want)
            while not awaited.arrived.wait(0.1):
                if not is_wanted():
                    raise PlatformError("The run has ended.")
        finally:
            del self._awaited[want.ticket]
            with suppress(Exception):  # half a file is thrown away
                awaited.close()

    def take(self, delivery: Delivery) -> None:
        if (awaited := self._awaited.get(delivery.ticket)) is None:
            return
        for bundle in delivery.bundles:
            unbundle(bundle, self._home.cache)
        for digest, content, is_last in delivery.chunks:
            awaited.file = awaited.file or awaited.enter_context(
                awaited.artifacts.receiving(digest)
            )
            awaited.file.write(content)
            if is_last:
                awaited.file = None
                awaited.close()
        if delivery.is_last:
            awaited.arrived.set()
