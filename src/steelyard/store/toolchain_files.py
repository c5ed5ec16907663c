"""Finds and reads users' files of toolchains."""

import os
from collections.abc import Sequence
from pathlib import Path

from steelyard.process.toolchains import Toolchains
from steelyard.store.documents import read_toml
from steelyard.store.home import Home

FILE_NAME = "toolchains.toml"


def read_toolchains(home: Home, folder: Path, named: Sequence[Path] = ()) -> Toolchains:
    """The store's own file, then the one in `folder`, then those that are named. The last wins."""
    found = filter(Path.is_file, (home.folder / FILE_NAME, folder / FILE_NAME))
    paths = [*found, *(Path(os.path.expanduser(path)) for path in named)]
    return Toolchains([(path, read_toml(path)) for path in paths])
