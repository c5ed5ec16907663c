"""Files named by the SHA-256 of their content."""

import hashlib
import shutil
from pathlib import Path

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

    def get(self, digest: str) -> bytes:
        """The content, checked against its digest."""
        path = self.path(digest)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            raise PlatformError(f"The store has lost {path}. Run the command again.") from None
        if digest_bytes(content) != digest:
            path.unlink(missing_ok=True)
            raise PlatformError(f"{path} was damaged and is now removed. Run the command again.")
        return content

    def _holds(self, digest: str, size: int) -> bool:
        try:
            return self.path(digest).stat().st_size == size
        except FileNotFoundError:
            return False
