"""In a worker: the folder that a stage works in, and the artifacts that it leaves there."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from steelyard.core.jsonvalues import from_json, to_json
from steelyard.process.scratch import Scratch
from steelyard.store.artifacts import Artifacts

_RESULTS = "results"


class WorkFolder:
    """One folder serves every call of a stage, so a call that writes nothing costs nothing.

    It holds an empty `results`, and a link to everything else in the folder `mirrored`.
    """

    def __init__(self, artifacts: Artifacts, mirrored: str | None) -> None:
        self._artifacts = artifacts
        self._scratch = Scratch()
        self._path = str(self._scratch.path)
        self._results = os.path.join(self._path, _RESULTS)
        self._links: dict[str, str] = {}
        with suppress(OSError):
            if mirrored:
                self._links = {entry.name: entry.path for entry in os.scandir(mirrored)}
        self._links.pop(_RESULTS, None)
        self._prepare(set())

    def enter(self) -> None:
        os.chdir(self._path)

    def collect(self) -> str | None:
        """Move what the call wrote into the store. Returns names and digests as JSON, if any."""
        if self._untouched():
            return None
        root, written, links = self._scratch.path, {}, set()
        for entry in list(os.scandir(root)):
            if entry.is_symlink() and entry.name in self._links:
                links.add(entry.name)
                continue
            top, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            for path in filter(Path.is_file, top.rglob("*") if is_folder else [top]):
                written[path.relative_to(root).as_posix()] = self._artifacts.put_file(path)
            shutil.rmtree(top) if is_folder else top.unlink()
        self._prepare(links)
        return to_json(dict(sorted(written.items()))) if written else None

    def close(self) -> None:
        self._scratch.close()

    def _prepare(self, links_in_place: set[str]) -> None:
        os.mkdir(self._results)
        for name in self._links.keys() - links_in_place:
            os.symlink(self._links[name], os.path.join(self._path, name))
        # Any change to a folder then shows in its date, however coarse the clock.
        for folder in self._results, self._path:
            os.utime(folder, (0, 0))

    def _untouched(self) -> bool:
        return not os.stat(self._path).st_mtime and not os.stat(self._results).st_mtime


def artifact_paths(artifacts: Artifacts, stored: str | None) -> dict[str, Path]:
    if stored is None:
        return {}
    digests = from_json(stored)
    artifacts.fetch(digests.values())
    return {name: artifacts.path(digest) for name, digest in digests.items()}
