"""Files named by the SHA-256 of their content."""

import hashlib
import os
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from steelyard.core.digests import digest_bytes
from steelyard.core.errors import PlatformError
from steelyard.store.files import replacing


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest

    def put(self, content: bytes) -> str:
        digest = digest_bytes(content)
        if not self._holds(digest, len(content)):
            with replacing(self.path(digest)) as file:
                file.write(content)
        return digest

    def put_file(self, source: Path) -> str:
        with open(source, "rb") as original:
            digest = hashlib.file_digest(original, "sha256").hexdigest()
            if not self._holds(digest, original.tell()):
                original.seek(0)
                with replacing(self.path(digest)) as file:
                    shutil.copyfileobj(original, file)
        return digest

    def open(self, digest: str) -> BinaryIO:
        path = self.path(digest)
        try:
            return path.open("rb")
        except FileNotFoundError:
            raise PlatformError(f"The store has lost {path}. Run the command again.") from None

    def get(self, digest: str) -> bytes:
        """The content, checked against its digest."""
        path = self.path(digest)
        with self.open(digest) as file:
            content = file.read()
        if digest_bytes(content) != digest:
            path.unlink(missing_ok=True)
            raise PlatformError(f"{path} was damaged and is now removed. Run the command again.")
        return content

    def free(self, kept: Container[str], untouched_since: float) -> int:
        """Delete the others, except for any put since that time. Returns the bytes freed."""
        freed = 0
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
