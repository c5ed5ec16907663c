"""Fork servers that are started when first needed, and again if they have died."""

import weakref
from collections.abc import Callable, Hashable

from steelyard.process.forkserver import ForkServer


class WarmServers:
    """For one thread, which must outlive it. The servers end with this object."""

    def __init__(self) -> None:
        self._running: dict[Hashable, ForkServer] = {}
        weakref.finalize(self, _close_all, self._running)

    def get(self, key: Hashable, start: Callable[[], ForkServer]) -> ForkServer:
        if key in self._running and not self._running[key].alive:
            self._running.pop(key).close()
        if key not in self._running:
            self._running[key] = start()
        return self._running[key]

    def close(self) -> None:
        _close_all(self._running)


def _close_all(servers: dict[Hashable, ForkServer]) -> None:
    while servers:
        servers.popitem()[1].close()
