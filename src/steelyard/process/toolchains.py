"""Toolchains: how to build and run a source file. They are data, read from TOML."""

import os
import re
import shlex
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.wording import listed

Template = str | list[str]
"""A command, as words or as text that splits as a shell would split it. No shell runs it."""

_READY = Path(__file__).with_suffix(".toml")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = {"source", "output", "folder", "name", "flags", "size", "python", "here", "filter"}
_OTHER_NAMES = {"c": "gcc", "rust": "rustc", "cpython": "python", "python3": "python"}


class Toolchain(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    extends: str | None = None
    extensions: list[str] = []
    build: Template = []
    run: Template = "{output}"
    version: Template = []
    dump: dict[str, Template] = {}
    flags: Template = []
    """Put before a variant's own."""
    environment: dict[str, str] = {}
    artifact: str | None = None
    """Where the build leaves its program, if not at `{output}`. It may be a pattern."""
    depends: list[str] = []
    """Patterns of other files that are part of it, such as a compiler's libraries."""
    lacking: list[str] = []
    """Regular expressions for messages that mean a missing library, and capture its name."""
    here: str = "."
    """The folder of the file that defines it."""

    @property
    def program(self) -> str:
        """The compiler or the interpreter."""
        return self.words(self.build or self.run, {})[0]

    @property
    def comes_ready(self) -> bool:
        return self.here == str(_READY.absolute().parent)

    def words(
        self, template: Template, values: Mapping[str, str], flags: Sequence[str] = ()
    ) -> list[str]:
        """Flags go in the place of `{flags}`."""
        known = {"python": sys.executable, "here": self.here, **values}
        words = [
            each
            for word in split(template)
            for each in ([*split(self.flags), *flags] if word == "{flags}" else [word])
        ]
        words = [_PLACEHOLDER.sub(lambda found: known.get(found[1], found[0]), w) for w in words]
        if words and "/" in words[0] and "{" not in words[0]:
            words[0] = os.path.join(self.here, os.path.expanduser(words[0]))
        return words

    def with_program(self, path: str) -> "Toolchain":
        """Another build of the same compiler or interpreter."""
        own = split(self.build or self.run)[0]

        def moved(template: Template) -> list[str]:
            return [
                path if n == 0 and word == own else word for n, word in enumerate(split(template))
            ]

        dump = {stage: moved(template) for stage, template in self.dump.items()}
        commands = {name: moved(getattr(self, name)) for name in ("build", "run", "version")}
        return replace(self, dump=dump, **commands)


def split(template: Template) -> list[str]:
    return shlex.split(template) if isinstance(template, str) else template


class Toolchains:
    """Those that come ready, then those of each file, which may replace or extend earlier ones."""

    def __init__(self, files: Sequence[tuple[Path, Mapping[str, Any]]] = ()) -> None:
        """Each file comes with its tables."""
        self.by_name: dict[str, Toolchain] = {}
        self._folders: dict[str, Path] = {}
        for path, tables in (_READY, tomllib.loads(_READY.read_text())), *files:
            for given, fields in tables.items():
                name = given.strip().lower()
                self.by_name[name] = self._defined(path, name, fields)
                self._folders[name] = path.absolute().parent

    def get(self, name: str) -> Toolchain | None:
        name = name.strip().lower()
        return self.by_name.get(name) or self.by_name.get(_OTHER_NAMES.get(name, ""))

    def defined_in(self, folder: Path) -> dict[str, Toolchain]:
        return {name: self.by_name[name] for name, its in self._folders.items() if its == folder}

    def for_file(self, file: str) -> Toolchain | None:
        suffix = Path(file).suffix.lower()
        return next((each for each in self.by_name.values() if suffix in each.extensions), None)

    def _defined(self, path: Path, name: str, fields: Any) -> Toolchain:
        place = f"{path}: the toolchain {name}"
        if not isinstance(fields, dict):
            raise InputError(f"{place} must be a table. Start it with a line [{name}].")
        fields = {key.strip().lower(): value for key, value in fields.items()}
        for key in fields.keys() - Toolchain.__struct_fields__:
            if isinstance(fields[key], dict) and key[:1].isdigit():
                raise InputError(f'{path}: a name with a dot needs quotes: ["{name}.{key}"].')
        try:
            own = msgspec.convert(fields, Toolchain)
            parent = self.get(own.extends) if own.extends else Toolchain()
            if parent is None:
                raise ValueError(f"`extends` must be one of {listed(list(self.by_name))}")
            given = {key: getattr(own, key) for key in fields}
            if own.extensions:
                given["extensions"] = [f".{each.strip(' *.').lower()}" for each in own.extensions]
            # Only commands that it takes over from another of the user's files have paths there.
            moves = {"build", "run"} & set(fields) or parent.here in (".", str(_READY.parent))
            here = str(path.absolute().parent) if moves else parent.here
            toolchain = replace(parent, **given | {"name": name, "here": here})
            _check(toolchain)
        except (ValueError, re.error) as error:
            raise InputError(f"{place} cannot be used: {error}.") from None
        return _with_place_for_flags(toolchain)


def _check(toolchain: Toolchain) -> None:
    if not split(toolchain.run) or not (split(toolchain.build) or toolchain.run != "{output}"):
        raise ValueError("it needs a `build` or a `run` command")
    for template in toolchain.build, toolchain.run, toolchain.version, *toolchain.dump.values():
        for word in split(template):
            # In a script for a shell, ${name} is the shell's own.
            if unknown := set(re.findall(r"(?<!\$)\{(\w+)\}", word)) - _PLACEHOLDERS:
                raise ValueError(
                    f"{{{min(unknown)}}} is none of {listed(sorted(_PLACEHOLDERS), 9)}"
                )
            if "{flags}" in word and word != "{flags}":
                raise ValueError("{flags} must be a word by itself")
    split(toolchain.flags)
    if not all(re.compile(pattern).groups == 1 for pattern in toolchain.lacking):
        raise ValueError("each pattern of `lacking` must capture one name")


def _with_place_for_flags(toolchain: Toolchain) -> Toolchain:
    """A variant's flags must never be dropped, so without a place they go last."""
    if "{flags}" in (*split(toolchain.build), *split(toolchain.run)):
        return toolchain
    if toolchain.build:
        return replace(toolchain, build=[*split(toolchain.build), "{flags}"])
    program, *rest = split(toolchain.run)
    return replace(toolchain, run=[program, "{flags}", *rest])
