"""A cache's entry with its parts, on its way from one worker, by the run's owner, to others."""

from collections import deque
from collections.abc import Sequence

from msgspec import msgpack

from steelyard.core.digests import DIGEST
from steelyard.store.cache import FileCache
from steelyard.store.home import Home

_SMALL_BYTES, _RECENT = 8 << 10, 1024


class Depot:
    """The owner's. It is apart from its own cache, which no worker may read or change."""

    def __init__(self, home: Home) -> None:
        self._kept = FileCache(home.cache.folder / "workers")
        self._recent: deque[tuple[bytes, set[str]]] = deque(maxlen=_RECENT)
        """Small ones, each with the workers that have it."""

    def keep(self, bundles: dict[str, bytes], worker: str) -> None:
        for key in filter(DIGEST.fullmatch, bundles):
            self._kept.put(key, bundles[key])
            if len(bundles[key]) <= _SMALL_BYTES:
                self._recent.append((bundles[key], {worker}))

    def get(self, key: str) -> bytes | None:
        return self._kept.get(key) if DIGEST.fullmatch(key) else None

    def news_for(self, worker: str) -> list[bytes]:
        """These cost less to send along than the round trips that would ask for them."""
        news = [each for each in self._recent.copy() if worker not in each[1]]
        for _, holders in news:
            holders.add(worker)
        return [bundle for bundle, _ in news]


def bundled(cache: FileCache, keys: Sequence[str], most_bytes: int) -> bytes | None:
    """None if it is too large or no longer whole. Other workers then derive it themselves."""
    entries = {}
    for key in keys:
        try:
            entries[key] = cache.packed(key)
        except FileNotFoundError:
            return None
        if (most_bytes := most_bytes - len(entries[key])) < 0:
            return None
    return msgpack.encode(entries)


def unbundle(bundle: bytes, cache: FileCache) -> None:
    for key, packed in msgpack.decode(bundle, type=dict[str, bytes]).items():
        if DIGEST.fullmatch(key) and key not in cache:
            cache.put_packed(key, packed)
