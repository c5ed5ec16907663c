"""Locks between processes, which the kernel frees when their holder dies."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held, which with `wait` it always is. Leaves no file behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with open(path, "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                break
            if os.fstat(file.fileno()).st_nlink:  # else its last holder has just removed it
                try:
                    yield True
                finally:
                    with suppress(FileNotFoundError):
                        path.unlink()
                return
    yield False


@contextmanager
def shared_or_exclusive(
    path: Path, *, exclusive: bool, before_waiting: Callable[[], None]
) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            before_waiting()
            fcntl.flock(file, kind)
        yield
