"""In a worker: the folder that a stage works in, and the artifacts that it leaves there."""

import os
from pathlib import Path

from steelyard.core.jsonvalues import from_json, to_json
from steelyard.process.scratch import Scratch
from steelyard.store.artifacts import Artifacts

_RESULTS = "results"


class WorkFolder:
    """One folder serves every call of a stage, so a call that writes nothing costs nothing."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._scratch = Scratch()
        self._path = str(self._scratch.path)
        self._results = os.path.join(self._path, _RESULTS)
        self._prepare()

    def enter(self) -> None:
        os.chdir(self._path)

    def collect(self) -> str | None:
        """Move what the call wrote into the store. Returns names and digests as JSON, if any."""
        if self._untouched():
            return None
        root = self._scratch.path
        written = {
            path.relative_to(root).as_posix(): self._artifacts.put_file(path)
            for path in sorted(root.rglob("*"))
            if path.is_file()
        }
        self._scratch.empty()
        self._prepare()
        return to_json(written) if written else None

    def close(self) -> None:
        self._scratch.close()

    def _prepare(self) -> None:
        os.mkdir(self._results)
        # Any change to a folder then shows in its date, however coarse the clock.
        for folder in self._results, self._path:
            os.utime(folder, (0, 0))

    def _untouched(self) -> bool:
        return not os.stat(self._path).st_mtime and not os.stat(self._results).st_mtime


def artifact_paths(artifacts: Artifacts, stored: str | None) -> dict[str, Path]:
    if stored is None:
        return {}
    return {name: artifacts.path(digest) for name, digest in from_json(stored).items()}
