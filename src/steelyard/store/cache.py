"""Compressed files that can be computed again. Deleting the folder between runs loses only time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import zstandard

from steelyard.core.errors import PlatformError
from steelyard.store.files import replacing
from steelyard.store.locks import locked

_LENGTH_BYTES = 8


class FileCache:
    """An entry is a series of byte strings, under a key that covers all they depend on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> bytes | None:
        try:
            return b"".join(self.parts(key))
        except PlatformError:
            return None

    def put(self, key: str, parts: Iterable[bytes]) -> None:
        compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        with replacing(self._path(key)) as file:
            for part in map(compress, parts):
                file.write(len(part).to_bytes(_LENGTH_BYTES))
                file.write(part)
            file.write(bytes(_LENGTH_BYTES))

    def parts(self, key: str) -> Iterator[bytes]:
        """Read an entry part by part. One that is missing or damaged raises, and is dropped."""
        path = self._path(key)
        decompress = zstandard.ZstdDecompressor().decompress
        try:
            with open(path, "rb") as file:
                while (length := file.read(_LENGTH_BYTES)) != bytes(_LENGTH_BYTES):
                    yield decompress(file.read(min(int.from_bytes(length), path.stat().st_size)))
        except (FileNotFoundError, zstandard.ZstdError):
            path.unlink(missing_ok=True)
            raise PlatformError(f"{path} is missing or damaged. Run the command again.") from None

    def get_or_compute(
        self, key: str, compute: Callable[[], bytes], usable: Callable[[bytes], bool]
    ) -> bytes:
        """Processes that want the same missing entry wait for the first to compute it."""
        if (content := self.get(key)) is not None and usable(content):
            return content
        with locked(self._path(key).with_suffix(".lock")):
            if (content := self.get(key)) is None or not usable(content):
                content = compute()
                self.put(key, [content])
        return content

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key
