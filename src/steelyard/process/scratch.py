"""Temporary folders that are emptied between uses, and removed even after their owner is killed."""

import fcntl
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "steelyard-scratch-"


class Scratch:
    """A folder that only this user can enter. Its owner holds a lock on it while it lives."""

    def __init__(self) -> None:
        _remove_abandoned()
        # Under another name until it is locked, or a sweep could take it for abandoned.
        fresh = Path(tempfile.mkdtemp(prefix="steelyard-")).resolve()
        self._descriptor = os.open(fresh, os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self.path = fresh.rename(fresh.with_name(_PREFIX + fresh.name.removeprefix("steelyard-")))

    def exceeds(self, most_bytes: int, most_entries: int) -> bool:
        """Whether it holds more than that. What cannot be counted is too much."""
        size = entries = 0
        folders = [str(self.path)]
        while folders:
            try:
                with os.scandir(folders.pop()) as listing:
                    for entry in listing:
                        entries += 1
                        with suppress(FileNotFoundError):
                            size += entry.stat(follow_symlinks=False).st_size
                        if size > most_bytes or entries > most_entries:
                            return True
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                return True
        return False

    def empty(self) -> None:
        _empty(self._descriptor)

    def close(self) -> None:
        self.empty()
        self.path.rmdir()
        os.close(self._descriptor)


def _empty(folder: int) -> None:
    """Delete everything in a folder, at any depth and with any permissions.

    `shutil.rmtree` recurses, and a sample can nest deeper than Python does. So the contents of
    each subfolder move up to the top, to be deleted in the next round.
    """
    while names := os.listdir(folder):
        for name in names:
            if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                os.unlink(name, dir_fd=folder)
                continue
            os.chmod(name, 0o700, dir_fd=folder)
            inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)
            try:
                for entry in list(os.scandir(inner)):
                    if entry.is_dir(follow_symlinks=False):
                        os.chmod(entry.name, 0o700, dir_fd=inner)
                    os.rename(entry.name, os.urandom(12).hex(), src_dir_fd=inner, dst_dir_fd=folder)
            finally:
                os.close(inner)
            os.rmdir(name, dir_fd=folder)


def _remove_abandoned() -> None:
    for path in Path(tempfile.gettempdir()).glob(_PREFIX + "*"):
        with suppress(OSError):
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(folder).st_uid == os.getuid():
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _empty(folder)
                    path.rmdir()
            finally:
                os.close(folder)
