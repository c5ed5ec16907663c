"""Languages are data: a profile says how one is parsed, scored, built and called."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.store.documents import converted, read_toml
from steelyard.store.home import Home
from steelyard.suites.pairs.fields import folded_key

FOLDER_NAME = "languages"
BUNDLED = Path(__file__).with_name(FOLDER_NAME)


class Syntax(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """With a grammar the lists hold types of node, or PARENT/TYPE. Without, regular expressions."""

    grammar: str | None = None
    """The module of a tree-sitter grammar."""
    strict_parser: str | None = None
    """MODULE:FUNCTION, which raises on text that does not parse."""
    one_line: list[str] = []
    """Nodes that do not parse if they hold a line break."""
    must_match: str | None = None
    functions: list[str] = []
    loops: list[str] = []
    branches: list[str] = []

    def __post_init__(self) -> None:
        patterns = [] if self.grammar else [*self.functions, *self.loops, *self.branches]
        for pattern in (self.must_match or "", *patterns):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern} is no regular expression: {error}") from None


class Language(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It is plain data, so it can go into a benchmark's protocol and to a worker."""

    name: str = ""
    title: str = ""
    aliases: list[str] = []
    extensions: list[str] = []
    toolchain: str | None = None
    syntax: Syntax = field(default_factory=Syntax)
    factors: dict[str, Any] = {}
    """The tables of the static metrics."""
    driver: dict[str, Any] = {}
    """How a program's functions are called."""
    interface: dict[str, Any] = {}
    """How its entry points and the types of their parameters are found."""
    effects: dict[str, Any] = {}
    """How its external calls are found."""
    errors: dict[str, Any] = {}
    """How the quality of what it raises is scored."""
    here: str = "."
    """The folder of its profile."""


class Languages:
    """Those that come ready, those in a `languages` folder in the store or in `folder`, and those
    that are named. A later profile of the same name replaces only the keys that it has.
    """

    def __init__(self, home: Home, folder: Path | None = None, named: Sequence[Path] = ()) -> None:
        places = [BUNDLED, *(each / FOLDER_NAME for each in (home.folder, folder) if each)]
        found = (path for place in places if place.is_dir() for path in sorted(place.iterdir()))
        self._profiles: dict[str, list[Path]] = {}
        for path in (*filter(_files_of, found), *(Path(os.path.expanduser(p)) for p in named)):
            if not (files := _files_of(path)):
                raise InputError(
                    f"{path} is no language. Give NAME.toml, or a folder of TOML files."
                )
            self._profiles.setdefault(path.absolute().stem.lower(), []).extend(files)
        self._read: dict[str, Language] = {}

    def find(self, name: str) -> Language | None:
        name = name.strip().lower()
        if name in self._profiles:
            return self._language(name)
        for each in map(self._language, self._profiles):
            if folded_key(name) in map(folded_key, (each.name, *each.aliases)):
                return each
        return None

    def get(self, name: str) -> Language:
        if (language := self.find(name)) is None:
            raise InputError(
                f"There is no language {name!r}. Choose from {listed(list(self._profiles))}, "
                "or add its profile with --profile."
            )
        return language

    def two(self, names: Sequence[str], manifest: Path) -> tuple[Language, Language]:
        if len(names) != 2:
            raise InputError(
                f"{manifest}: a study takes two languages, not {listed(list(names)) or 'none'}. "
                "Give --languages A,B."
            )
        first, second = map(self.get, names)
        if first.name == second.name:
            raise InputError(
                f"{manifest}: both sides would be {first.title}. Give two --languages."
            )
        return first, second

    def for_file(self, path: Path) -> Language | None:
        everyone, suffix = map(self._language, reversed(self._profiles)), path.suffix.lower()
        return next((each for each in everyone if suffix in map(str.lower, each.extensions)), None)

    def _language(self, name: str) -> Language:
        if name not in self._read:
            fields: dict[str, Any] = {"name": name, "title": name}
            for path in self._profiles[name]:
                given = read_toml(path)
                converted(path, given, Language)  # so that an error names its own file
                here = {"here": str(path.absolute().parent)} if "driver" in given else {}
                fields |= given | here
            language = converted(path, fields, Language)
            self._read[name] = replace(
                language,
                title=language.title.strip() or name,
                aliases=[each.strip().lower() for each in language.aliases],
                extensions=["." + each.strip().lstrip("*.") for each in language.extensions],
            )
        return self._read[name]


def _files_of(profile: Path) -> list[Path]:
    if profile.is_dir():
        return sorted(profile.glob("*.toml"))
    return [profile] if profile.suffix.lower() == ".toml" and profile.is_file() else []
