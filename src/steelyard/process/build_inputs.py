"""What a build reads beyond its own command: tools, and the files that sources and flags name."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from steelyard.core.digests import digest_json

_LIBRARIES = re.compile(r"\.(so(\.\d+)*|a|o|rlib|dll|jar|py|js|sh)$")
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin")
_INSTALLED_BY_HAND = ("/usr/local/include", "/usr/local/lib")
_SEARCH_PATHS = re.compile("(C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_|CLASS)PATH")
_SEARCH_FLAG = re.compile("^-([ILBF]|isystem|iquote|idirafter)|^.*=|^@")
_SOURCES = re.compile(r"\.(h|hh|hpp|hxx|inc|inl|def|c|rs|toml|java|class)$")
_QUOTED_PATH = re.compile(r'"([\w.+/-]{1,300})"')
_MOST_BYTES_TO_SEARCH = 1 << 22


def files_named_in(sources: Iterable[Path]) -> list[Path]:
    """As by `#include "../lib.h"` or Cargo's `path = "../lib"`, and those that they name."""
    waiting = [path.resolve() for path in sources]
    seen, found = set(waiting), []
    while waiting:
        source = waiting.pop()
        if not source.is_file() or source.stat().st_size > _MOST_BYTES_TO_SEARCH:
            continue
        for name in sorted(set(_QUOTED_PATH.findall(source.read_text("latin-1")))):
            path = source.parent / name
            is_crate = source.name == "Cargo.toml" and os.path.isfile(path / "Cargo.toml")
            named = _files_below(path) if is_crate else [path] * os.path.isfile(path)
            for each in map(Path.resolve, named):
                if each not in seen and _is_readable(each):
                    seen.add(each)
                    found.append(each)
                    waiting.append(each)
    return found


def searched(words: Sequence[str], variables: Mapping[str, str], start: Path) -> list[Path]:
    """The folders and files that flags such as `-I`, `-L` and `--extern`, or variables, name."""
    flags = (
        word for name in variables if name.endswith("FLAGS") for word in variables[name].split()
    )
    lists = [_SEARCH_FLAG.sub("", word) for word in (*words, *flags) if word[:2] != "-D"]
    lists += (value for name, value in variables.items() if _SEARCH_PATHS.fullmatch(name))
    paths = ((start / name).resolve() for each in lists for name in each.split(os.pathsep) if name)
    return list(dict.fromkeys(filter(_is_readable, paths)))


def searched_digest(folder: Path) -> str:
    """Libraries can be huge, so their sizes and dates stand for them."""
    return digest_json(contents(_files_below(folder)), sorted(_tools_in(folder)))


def installed_by_hand() -> list[tuple[str, int]]:
    """Where `make install` puts a library that a compiler finds with no flag."""
    folders = filter(os.path.isdir, _INSTALLED_BY_HAND)
    entries = (entry for folder in folders for entry in os.scandir(folder))
    return sorted((each.path, each.stat(follow_symlinks=False).st_mtime_ns) for each in entries)


def _is_readable(path: Path) -> bool:
    return path.parts[1:2] not in ((), ("proc",), ("sys",)) and os.access(path, os.R_OK)


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        inner[:] = sorted(name for name in inner if name[0] != "." and name != "target")
        yield from (Path(parent, name) for name in sorted(names) if _SOURCES.search(name))


def contents(paths: Iterable[Path]) -> list[tuple[str, str]]:
    return [(path.name, file_digest(path)) for path in paths if path.is_file()]


def modules_with(script: Path) -> Iterator[Path]:
    home = script.resolve().parent
    for folder, inner, names in os.walk(home) if str(home) not in _SYSTEM_FOLDERS else ():
        inner[:] = sorted(name for name in inner if name.isidentifier() and name != "node_modules")
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(script.suffix))


def tool_digest(program: str) -> str | None:
    """A compiler in development changes with no new version, and so do the libraries beside it."""
    if (found := shutil.which(program)) is None:
        return None
    path = Path(found).resolve()
    beside = [] if str(path.parent) in _SYSTEM_FOLDERS else sorted(_tools_in(path.parent))
    return digest_json(_program_digest(path, path.stat().st_ctime_ns), beside)


@cache
def _program_digest(path: Path, changed_at_ns: int) -> str:
    """Keyed by its last change, as a worker lives on while its compiler is rebuilt."""
    return file_digest(path)


def _tools_in(folder: Path) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if entry.is_file() and (_LIBRARIES.search(entry.name) or os.access(entry, os.X_OK)):
            yield entry.name, entry.stat().st_size, entry.stat().st_mtime_ns


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
