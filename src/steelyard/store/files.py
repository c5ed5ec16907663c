"""Writing a file so that a reader, or a kill, never meets half of it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def stays_inside(name: str) -> bool:
    """Whether a path from another machine names something within the folder that it is put in."""
    path = PurePosixPath(name)
    return (
        bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name
    )


def writable(path: Path) -> bool:
    """Whether a file could be put there, along with any folders that it needs."""
    if is_stream(path):
        return os.access(path, os.W_OK)
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    return not path.is_dir() and folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)


def writing(path: Path) -> AbstractContextManager[BinaryIO]:
    """For a result that the user has named, which may be a device such as /dev/stdout."""
    return open(path, "wb") if is_stream(path) else replacing(path.resolve(), durable=True)


def write_secret(path: Path, content: bytes) -> None:
    """Nobody else can read it at any moment."""
    with replacing(path, durable=True, mode=0o600) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, durable: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds.

    A `durable` file also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def sweep_partial_files(folder: Path, untouched_since: float) -> None:
    """Delete what killed processes were writing in the folder's own folders."""
    for path in folder.glob("*/.*.????????.partial"):
        if path.stat().st_mtime < untouched_since:
            path.unlink()
