"""The folder that holds all state."""

import os
import time
from contextlib import suppress
from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.store.artifacts import Artifacts, Origin, Shelf
from steelyard.store.cache import FileCache
from steelyard.store.files import sweep_partial_files

_DAY_S = 86_400


class Home:
    """`folder`, else `STEELYARD_HOME`, else the platform's folder for user data."""

    origin = Origin()
    """A cluster's worker sets it for every `Home` that a program makes."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, origin: Origin | None = None
    ) -> None:
        folder = folder or os.environ.get("STEELYARD_HOME") or _platform_folder()
        self.folder = Path(os.path.expanduser(folder)).absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error.strerror) from None
        if not os.access(self.folder, os.W_OK):
            raise self._unusable("it is not writable")
        self.artifacts = Artifacts(self.folder, "artifacts", origin or self.origin)
        self.outputs = Artifacts(self.folder, "outputs", origin or self.origin)
        """What evaluations made. Unlike what was published, it is freed when they are deleted."""
        self.cache = FileCache(self.folder / "cache")
        self.builds = self.cache.folder / "builds"
        self.database = self.folder / "steelyard.db"
        self.downloads = self.folder / "downloads"
        self.locks = self.folder / "locks"
        self._sweep_daily()

    def shelf(self, name: Shelf) -> Artifacts:
        return self.outputs if name == "outputs" else self.artifacts

    def _sweep_daily(self) -> None:
        stamp, day_ago = self.folder / "swept", time.time() - _DAY_S
        with suppress(OSError):  # another process is sweeping, or the disk is full
            if not stamp.exists() or stamp.stat().st_mtime < day_ago:
                stamp.touch()
                caches = (self.cache.folder / name for name in ("", "files", "workers"))
                for folder in self.artifacts.folder, self.outputs.folder, *caches:
                    sweep_partial_files(folder, day_ago)

    def _unusable(self, cause: str | None) -> InputError:
        return InputError(
            f"The store cannot be kept in {self.folder}: {cause}. "
            "Set STEELYARD_HOME to a folder that you can write to."
        )


def pin_home() -> None:
    """Keep a relative `STEELYARD_HOME` right in a process that goes on to change its folder."""
    if folder := os.environ.get("STEELYARD_HOME"):
        os.environ["STEELYARD_HOME"] = os.path.abspath(os.path.expanduser(folder))


def _platform_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("steelyard")
