"""Lets a sample copy its own files, though it can change no file's mode or dates.

Landlock does not guard those, so seccomp refuses the calls everywhere, and `shutil.copy` would fail
after it has copied. This is a convenience within the sample's process, and guards nothing.
"""

import os
from collections.abc import Callable
from typing import Any


def excuse_attributes(folder: str) -> None:
    """From now on, `os.chmod` and `os.utime` do nothing to a file in there, and do not raise."""
    os.chmod, os.utime = (_excused(each, folder) for each in (os.chmod, os.utime))


def _excused(real: Callable[..., None], folder: str) -> Callable[..., None]:
    def call(path: Any, *arguments: Any, **options: Any) -> None:
        try:
            real(path, *arguments, **options)
        except PermissionError:
            if isinstance(path, int) or options.get("dir_fd") is not None:
                raise
            # Strictly, as `Path.touch` makes a file only if it is told that there is none.
            found = os.path.realpath(os.fsdecode(path), strict=True)
            if os.path.commonpath([found, folder]) != folder:
                raise

    return call
