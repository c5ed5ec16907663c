"""Folders that travel to other machines, each as an archive of its files' names and digests."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import to_json
from steelyard.store.artifacts import Artifacts
from steelyard.store.files import stays_inside
from steelyard.store.home import Home

MAX_FILES = 20_000

Folders = Mapping[str, list[str]]
"""For each folder, the files in it that are needed, by their paths from it."""

_PACKAGE = str(Path(__file__).parents[1])
_PACKAGE_MARK = "steelyard-folder:package"
_TREE_MARK = re.compile("steelyard-folder:([0-9a-f]{64})")


class _File(Struct, frozen=True, array_like=True):
    digest: str
    is_executable: bool


class _Tree(Struct, frozen=True):
    name: str
    files: dict[str, _File]


def sent(text: str, folders: Folders, artifacts: Artifacts) -> str:
    """JSON, with a mark for each of these folders, and for our own, wherever a path starts so."""
    marks = {_PACKAGE: _PACKAGE_MARK}
    for folder, names in folders.items():
        if names and not Path(folder).is_relative_to(_PACKAGE):
            marks[folder] = f"steelyard-folder:{_stored(Path(folder), names, artifacts)}"
    for folder in sorted(marks, key=len, reverse=True):
        text = re.sub(re.escape(to_json(folder)[:-1]) + '(?=["/])', f'"{marks[folder]}', text)
    return text


def arrived(text: str, home: Home) -> str:
    """The same JSON, with this machine's own folders."""
    text = text.replace(_PACKAGE_MARK, to_json(_PACKAGE)[1:-1])
    return _TREE_MARK.sub(lambda mark: to_json(str(_unpacked(mark[1], home)))[1:-1], text)


def files_marked_in(text: str, artifacts: Artifacts) -> list[str]:
    """Their digests. A folder with a path that leaves it is refused."""
    trees = (_read(digest, artifacts) for digest in set(_TREE_MARK.findall(text)))
    return [file.digest for tree in trees for file in tree.files.values()]


def folders_of(definitions: Iterable[Any]) -> dict[str, list[str]]:
    """Of each one's folder, `here`, only the files that it names, such as `{here}/compile.sh`."""
    found: dict[str, set[str]] = {}
    for each in (each for each in definitions if os.path.isabs(each.here)):
        words = re.findall(r"[\w.+-][\w.+/-]*", to_json(each).replace("{here}/", " "))
        named = (w for w in words if stays_inside(w) and os.path.isfile(os.path.join(each.here, w)))
        found.setdefault(each.here, set()).update(named)
    return {folder: sorted(names) for folder, names in found.items()}


def _stored(folder: Path, names: Iterable[str], artifacts: Artifacts) -> str:
    if len(names := sorted(names)) > MAX_FILES:
        raise InputError(f"{folder} has over {MAX_FILES:,} files, which is too many to send.")
    files = {
        n: _File(artifacts.put_file(folder / n), os.access(folder / n, os.X_OK)) for n in names
    }
    return artifacts.put(msgspec.json.encode(_Tree(folder.name or "root", files)))


def _read(digest: str, artifacts: Artifacts) -> _Tree:
    if artifacts.fetch([digest]):
        raise InputError(f"The archive {digest} has not been sent.")
    try:
        tree = msgspec.json.decode(artifacts.get(digest), type=_Tree)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{digest} is no archive of a folder: {error}.") from None
    for name in (tree.name, *tree.files):
        if not stays_inside(name):
            raise InputError(f"The archive has a path that leaves its folder: {name!r}.")
    if len(tree.files) > MAX_FILES:
        raise InputError(f"The archive has over {MAX_FILES:,} files.")
    return tree


def _unpacked(digest: str, home: Home) -> Path:
    tree, place = _read(digest, home.artifacts), home.cache.folder / "folders" / digest
    if not place.exists():
        home.artifacts.fetch(file.digest for file in tree.files.values())
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent, prefix=".") as temporary:
            for name, file in tree.files.items():
                (path := Path(temporary, "fresh", tree.name, name)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                with home.artifacts.open(file.digest) as source, open(path, "wb") as copy:
                    shutil.copyfileobj(source, copy)
                path.chmod(0o755 if file.is_executable else 0o644)
            with suppress(OSError):  # someone has just unpacked the same
                Path(temporary, "fresh").rename(place)
    return place / tree.name
