"""Keeps artifacts anywhere that fsspec reaches, such as S3."""

import shutil
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress

import fsspec

from steelyard.core.errors import InputError, Outage, SteelyardError
from steelyard.store.artifacts import Artifacts, Origin


class ObjectStorage(Origin):
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)
            self._write(f"{self._root}/steelyard", b"Steelyard's artifacts, by their SHA-256.\n")
        except Exception as error:  # each backend has errors of its own
            raise InputError(f"Artifacts cannot be kept at --artifacts: {error}.") from None

    def fetch(self, artifacts: Artifacts, digests: Sequence[str]) -> None:
        for digest in digests:
            with (
                _as_outage(),
                suppress(FileNotFoundError),
                self._files.open(self._key(artifacts, digest)) as source,
                artifacts.receiving(digest, keep=False) as copy,
            ):
                shutil.copyfileobj(source, copy)

    def keep(self, artifacts: Artifacts, digest: str) -> None:
        key = self._key(artifacts, digest)
        with _as_outage():
            self._files.makedirs(key.rpartition("/")[0], exist_ok=True)
            self._files.put_file(str(artifacts.path(digest)), key)

    def free(self, artifacts: Artifacts, kept: Container[str], untouched_since: float) -> None:
        with _as_outage():
            for key in self._files.find(f"{self._root}/{artifacts.shelf}"):
                name = key.rpartition("/")[2]
                copy = artifacts.folder / name[:2] / name
                if name not in kept and not (
                    copy.exists() and copy.stat().st_mtime >= untouched_since
                ):
                    self._files.rm_file(key)

    def _write(self, key: str, content: bytes) -> None:
        self._files.makedirs(self._root, exist_ok=True)
        self._files.pipe_file(key, content)

    def _key(self, artifacts: Artifacts, digest: str) -> str:
        return f"{self._root}/{artifacts.shelf}/{digest[:2]}/{digest}"


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except SteelyardError:
        raise
    except Exception as error:
        raise Outage(f"The storage for artifacts cannot be used: {error}.") from None
