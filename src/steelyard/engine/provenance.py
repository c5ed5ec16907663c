"""What an evaluation ran with, recorded without being asked."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from typing import Any

from steelyard.core.release import VERSION
from steelyard.process.machine import processor, usable_cores

_GIT_TIMEOUT_S = 5


def provenance() -> dict[str, Any]:
    return {
        "steelyard": VERSION,
        "interpreter": f"{platform.python_implementation()} {platform.python_version()}",
        "packages": _packages(),
        "machine": {
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            "processor": processor(),
            "cores": usable_cores(),
            "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        },
    }


def commit_of(folder: str) -> dict[str, Any] | None:
    """The commit that `folder` is checked out at, if it is in a Git repository."""
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", "status"]
    command += ["--porcelain=v2", "--branch", "--untracked-files=no"]
    with suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_GIT_TIMEOUT_S,
        ).stdout.splitlines()
        commit = lines[0].removeprefix(b"# branch.oid ").decode()
        return {"commit": commit, "dirty": not all(line.startswith(b"#") for line in lines)}
    return None


def _packages() -> dict[str, str]:
    # From the folders' names: `importlib.metadata` would read a file for each.
    found: dict[str, str] = {}
    for folder in reversed(sys.path):
        with suppress(OSError):
            for entry in os.listdir(folder):
                if entry.endswith((".dist-info", ".egg-info")) and "-" in entry[:-10]:
                    name, version, *_ = entry.rpartition(".")[0].split("-")
                    found[name] = version
    return dict(sorted(found.items()))
