"""What follows from complete evaluations, worked out once and kept, as they never change."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import msgspec
from cachetools import LRUCache

from steelyard.core.digests import digest_json
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.release import VERSION
from steelyard.store.cache import FileCache

T = TypeVar("T")

_FORMAT = 1
_KEPT_IN_MEMORY = 4096


def packed(value: object) -> bytes:
    """msgspec's own encoders refuse lone surrogates and large integers, which results may hold."""
    return to_json(msgspec.to_builtins(value)).encode()


def unpacked(content: bytes, kind: type[T]) -> T:
    return msgspec.convert(from_json(content.decode()), kind, str_keys=True)


class Derived:
    """With `patience_s`, slow work goes on in the background, and a caller can ask again."""

    def __init__(self, cache: FileCache, patience_s: float | None) -> None:
        self._cache, self._patience_s = cache, patience_s
        self._known: LRUCache[tuple[object, ...], Future[Any]] = LRUCache(_KEPT_IN_MEMORY)
        self._lock = threading.Lock()
        self._working = threading.local()

    def get(self, key: tuple[object, ...], kind: type[T], compute: Callable[[], T]) -> T | None:
        """None while it is being worked out. A failure is raised once, and then tried again."""
        if self._patience_s is None or hasattr(self._working, "now"):
            return self.waited_for(key, kind, compute)
        with self._lock:
            if (future := self._known.get(key)) is None:
                future = self._known[key] = Future()
                work = future, key, kind, compute
                threading.Thread(target=self._work, args=work, daemon=True).start()
                patience_s = self._patience_s
            else:
                patience_s = 0
        if not future.done() and not wait([future], patience_s).done:
            return None
        if future.exception():
            with self._lock:
                self._known.pop(key, None)
        found: T = future.result()
        return found

    def _work(self, future: Future[T], key: tuple[object, ...], *rest: Any) -> None:
        self._working.now = True
        try:
            future.set_result(self.waited_for(key, *rest))
        except BaseException as error:
            future.set_exception(error)

    def waited_for(self, key: tuple[object, ...], kind: type[T], compute: Callable[[], T]) -> T:
        name = digest_json("derived", VERSION, _FORMAT, key)
        content = self._cache.get_or_compute(name, lambda: packed(compute()), lambda _: True)
        return unpacked(content, kind)
