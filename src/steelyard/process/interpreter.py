"""The Python that sandboxed code gets: where it imports from, and what is installed there."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path

from steelyard.core.digests import digest_json


@cache
def import_path() -> tuple[str, ...]:
    """The standard library and installed packages, without the user's project folders."""
    standard = Path(os.__file__).parent
    compiled = (standard / "lib-dynload", Path(sysconfig.get_path("platstdlib")) / "lib-dynload")
    return tuple(
        dict.fromkeys(
            entry
            for entry in (str(standard), *sys.path)
            if (Path(entry) in (standard, *compiled) or _is_package_folder(entry))
            and os.path.isdir(entry)
        )
    )


def own_path() -> list[str]:
    """Where a fresh interpreter finds all that this one can import, Steelyard included."""
    return [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]


def _is_package_folder(path: str) -> bool:
    return os.path.basename(path) in ("site-packages", "dist-packages")


def environment_digest() -> str:
    """Changes when the interpreter does, or a package is installed, removed or replaced."""
    installed: list[tuple[str, int]] = []
    for folder in filter(_is_package_folder, import_path()):
        for entry in os.scandir(folder):
            if entry.name != "__pycache__":
                # A package's own folder changes whenever Python writes bytecode into it.
                dated = entry.is_file() or entry.name.endswith("-info")
                installed.append((entry.path, entry.stat().st_mtime_ns if dated else 0))
    return digest_json(sys.version, sorted(installed))
