"""Compressed files that can be computed again. Deleting the folder between runs loses only time."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import zstandard

from steelyard.core.digests import digest_json
from steelyard.core.errors import PlatformError
from steelyard.store.files import replacing
from steelyard.store.locks import locked


class Peers:
    """The other machines of a cluster, which may have derived an entry already."""

    def ask(self, recipe: str, source: str) -> None:
        """Put the entry and its parts into the cache, if one of them has."""

    def offer(self, keys: Sequence[str]) -> None:
        """An entry's parts, and last the entry."""


def derived_key(recipe: str, source: str) -> str:
    return digest_json(recipe, source)


class FileCache:
    """An entry's key must cover all that its content depends on."""

    peers = Peers()
    """A cluster's worker sets it for every cache that a program opens."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> bytes | None:
        """None if it is missing. A damaged entry is dropped."""
        path = self._path(key)
        try:
            return zstandard.decompress(path.read_bytes())
        except FileNotFoundError:
            return None
        except zstandard.ZstdError:
            path.unlink(missing_ok=True)
            return None

    def require(self, key: str) -> bytes:
        if (content := self.get(key)) is None:
            raise PlatformError(f"{self._path(key)} was missing or damaged. Run the command again.")
        return content

    def put(self, key: str, content: bytes) -> None:
        compressed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)
        self.put_packed(key, compressed)

    def packed(self, key: str) -> bytes:
        """As it is stored, for another cache's `put_packed`."""
        return self._path(key).read_bytes()

    def put_packed(self, key: str, packed: bytes) -> None:
        with replacing(self._path(key)) as file:
            file.write(packed)

    def get_or_compute(
        self, key: str, compute: Callable[[], bytes], usable: Callable[[bytes], bool]
    ) -> bytes:
        """Processes that want the same missing entry wait for the first to compute it."""
        if (content := self.get(key)) is not None and usable(content):
            return content
        with locked(self._path(key).with_suffix(".lock")):
            if (content := self.get(key)) is None or not usable(content):
                content = compute()
                self.put(key, content)
        return content

    def derived(
        self,
        recipe: str,
        source: str,
        compute: Callable[[], bytes],
        parts_of: Callable[[bytes], Collection[str]],
    ) -> bytes:
        """What a recipe makes of the artifact `source`. A cluster's workers share it.

        So `recipe` must also cover the machine. `parts_of` names the other entries that it needs.
        """
        key = derived_key(recipe, source)

        def whole() -> bytes | None:
            content = self.get(key)
            return content if content and all(part in self for part in parts_of(content)) else None

        if content := whole():
            return content
        with locked(self._path(key).with_suffix(".lock")):
            if key not in self:  # if it lacks a part, their copy may be what was damaged
                self.peers.ask(recipe, source)
            if not (content := whole()):
                self.put(key, content := compute())
                self.peers.offer([*parts_of(content), key])
        return content

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key
