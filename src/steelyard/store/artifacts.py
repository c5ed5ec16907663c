"""Files named by the SHA-256 of their content."""

import hashlib
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from steelyard.core.digests import DIGEST, digest_bytes
from steelyard.core.errors import InputError, PlatformError
from steelyard.store.files import replacing

Shelf = Literal["artifacts", "outputs"]


class Origin:
    """Where artifacts are really kept, if their folder only holds copies."""

    def fetch(self, artifacts: "Artifacts", digests: Sequence[str]) -> None:
        """Put those that exist into the folder."""

    def keep(self, artifacts: "Artifacts", digest: str) -> None:
        """One has been put into the folder."""

    def free(self, artifacts: "Artifacts", kept: Container[str], untouched_since: float) -> None:
        pass


class Artifacts:
    def __init__(self, home: Path, shelf: Shelf, origin: Origin) -> None:
        self.folder, self.shelf, self._origin = home / shelf, shelf, origin

    def path(self, digest: str) -> Path:
        """Where it is, or would be."""
        if not DIGEST.fullmatch(digest):
            raise InputError(f"{digest[:80]!r} is not the digest of an artifact.")
        return self.folder / digest[:2] / digest

    def fetch(self, digests: Iterable[str]) -> list[str]:
        """Have them all in the folder. Returns those that are nowhere."""
        if absent := [each for each in dict.fromkeys(digests) if not self.path(each).exists()]:
            self._origin.fetch(self, absent)
        return [each for each in absent if not self.path(each).exists()]

    def put(self, content: bytes) -> str:
        digest = digest_bytes(content)
        if not self._holds(digest, len(content)):
            with replacing(self.path(digest)) as file:
                file.write(content)
        self._origin.keep(self, digest)
        return digest

    def put_file(self, source: Path) -> str:
        with open(source, "rb") as original:
            digest = hashlib.file_digest(original, "sha256").hexdigest()
            if not self._holds(digest, original.tell()):
                original.seek(0)
                with replacing(self.path(digest)) as file:
                    shutil.copyfileobj(original, file)
        self._origin.keep(self, digest)
        return digest

    @contextmanager
    def receiving(self, digest: str, *, keep: bool = True) -> Iterator[BinaryIO]:
        """A file for content from elsewhere, which is taken only if it has this digest."""
        with replacing(self.path(digest)) as file:
            yield file
            file.flush()
            with open(file.name, "rb") as written:
                if hashlib.file_digest(written, "sha256").hexdigest() != digest:
                    raise InputError(f"What arrived is not the artifact {digest}.")
        if keep:
            try:
                self._origin.keep(self, digest)
            except BaseException:
                self.path(digest).unlink(missing_ok=True)  # or it would pass for kept
                raise

    def open(self, digest: str) -> BinaryIO:
        if self.fetch([digest]):
            raise PlatformError(f"The store has lost {self.path(digest)}. Run the command again.")
        return self.path(digest).open("rb")

    def get(self, digest: str) -> bytes:
        """The content, checked against its digest."""
        with self.open(digest) as file:
            content = file.read()
        if digest_bytes(content) != digest:
            (path := self.path(digest)).unlink(missing_ok=True)
            raise PlatformError(f"{path} was damaged and is now removed. Run the command again.")
        return content

    def free(self, kept: Container[str], untouched_since: float) -> int:
        """Delete the others, except for any put since that time. Returns the bytes freed."""
        freed = 0
        self._origin.free(self, kept, untouched_since)
        for path in self.folder.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.name not in kept and status.st_mtime < untouched_since:
                    path.unlink()
                    freed += status.st_size
        return freed

    def _holds(self, digest: str, size: int) -> bool:
        try:
            os.utime(self.path(digest))  # so that `free` sees it is wanted again
            return self.path(digest).stat().st_size == size
        except FileNotFoundError:
            return False
