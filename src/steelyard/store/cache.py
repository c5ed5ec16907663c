"""Compressed files that can be computed again. Deleting the folder between runs loses only time."""

from collections.abc import Callable
from pathlib import Path

import zstandard

from steelyard.core.errors import PlatformError
from steelyard.store.files import replacing
from steelyard.store.locks import locked


class FileCache:
    """An entry's key must cover all that its content depends on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> bytes | None:
        """None if it is missing. A damaged entry is dropped."""
        path = self._path(key)
        try:
            return zstandard.decompress(path.read_bytes())
        except (FileNotFoundError, zstandard.ZstdError):
            path.unlink(missing_ok=True)
            return None

    def require(self, key: str) -> bytes:
        if (content := self.get(key)) is None:
            raise PlatformError(f"{self._path(key)} was missing or damaged. Run the command again.")
        return content

    def put(self, key: str, content: bytes) -> None:
        with replacing(self._path(key)) as file:
            file.write(zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))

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

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key
