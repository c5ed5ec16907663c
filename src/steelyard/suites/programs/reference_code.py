"""The code that a reference runs, so that a gate can tell whether it is still the same."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from steelyard.core.digests import digest_json
from steelyard.process.building import Built, Recipe
from steelyard.process.tracer import Inputs

_CODE = re.compile(r"\.(so(\.\d+)*|dll|jar|class|py|[cm]?js|wasm|sh)$")
# These count as part of the machine, which a ratio is there to cancel: the system's files, Python's
# own library, and the hooks that a virtual environment runs at every start.
_MACHINES_OWN = re.compile(
    r"^/(usr/(?!local/|src/)|s?bin/|lib(x?32|64)?/|etc/)"
    r"|/lib/python3\.\w+/(?!(site|dist)-packages/)"
    r"|-packages/(_distutils_hack/|_virtualenv\.py|__editable__)"
)
_BUILD_SETTINGS = re.compile("FLAGS$|^(CC|CXX)$|^CARGO_PROFILE_")


class ReferenceCode(NamedTuple):
    recipe: Recipe
    built: Built
    read: Inputs | None
    """By its run at the check size."""

    def digest(self, digest_of: Callable[[str], str]) -> str | None:
        """Of what was built, and what that loads."""
        files = _readable([str(self.built.program), *self._loaded()])
        return digest_json(sorted(set(map(digest_of, files)))) if files else None

    def origin_digest(self, digest_of: Callable[[str], str]) -> str | None:
        """Of what it was built from, and what it loads.

        A program may hold its source's path or the time of its build, and this holds neither.
        """
        if self.built.inputs is None or self.read is None:
            return None
        folder = os.path.realpath(self.built.folder)
        loaded = (path for path in self._loaded() if not Path(path).is_relative_to(folder))
        files = _readable([*_users_own(self.built.inputs), *loaded])
        return digest_json(
            sorted({(os.path.basename(path), digest_of(path)) for path in files}),
            {name: value for name, value in os.environ.items() if _BUILD_SETTINGS.search(name)},
            self.recipe.toolchain.environment,
        )

    def _loaded(self) -> list[str]:
        return [
            path
            for path in _users_own(self.read or [])
            if _CODE.search(path)
            or Path(path).suffix == self.recipe.source.suffix
            or os.access(path, os.X_OK)
        ]


def _users_own(inputs: Inputs) -> list[str]:
    paths = {os.path.realpath(path) for path, _, state in inputs if state}
    return [path for path in paths if not _MACHINES_OWN.search(path)]


def _readable(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
