"""Finds and reads effect manifests, in the format of Calor's `*.calor-effects.json`."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.store.documents import read_text
from steelyard.store.rows import MAX_NESTING, Row, check_nesting
from steelyard.suites.pairs.fields import fitted, folded_keys

LEVELS = ("built-in", "user", "solution", "project")
SUFFIX = ".calor-effects.json"
BUILT_IN = Path(__file__).with_name("built_in")

_SECTIONS = {"mappings", "namespacedefaults"}

Members = dict[str, list[str]]

# A string or comment that is not closed runs to the end, so that no text is searched twice.
_TEXT = r'("(?>(?:\\.|[^"\\])*)"?)'
_COMMENT = re.compile(_TEXT + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(_TEXT + r"|,(?=\s*[\]}])")


class TypeEffects(Struct, frozen=True, rename="camel"):
    type: str
    default_effects: list[str] | None = None
    methods: Members = {}
    getters: Members = {}
    setters: Members = {}
    constructors: Members = {}


class Manifest(Struct, frozen=True, rename="camel"):
    mappings: list[TypeEffects] = []
    namespace_defaults: Members = {}


class Source(NamedTuple):
    level: str
    path: Path


def named_sources(given: Sequence[str]) -> list[Source]:
    """Each is `PATH` or `LEVEL=PATH`, of a manifest or of a folder of them."""
    sources = []
    for text in given:
        level, equals, rest = text.partition("=")
        level, place = (
            (level.lower(), rest) if equals and level.lower() in LEVELS else ("project", text)
        )
        path = Path(os.path.expanduser(place))
        if not (files := _manifests_in(path) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no *{SUFFIX} file. Give another --effects.")
        for file in files:
            read_manifest(file)  # so that a faulty one is reported even if no program needs it
            sources.append(Source(level, file))
    return sources


def sources_for(folder: Path, built_in: str | None, named: Sequence[Source]) -> tuple[Source, ...]:
    """For a program in that folder, from the lowest priority to the highest."""
    above = list(_folders_above(folder))
    solution = next(filter(os.path.isdir, (each / ".calor-effects" for each in above)), None)
    project = next(filter(os.path.isfile, (each / SUFFIX for each in above)), None)
    places = {
        "built-in": [BUILT_IN / f"{built_in}{SUFFIX}"] if built_in else [],
        "user": _manifests_in(Path(os.path.expanduser("~/.calor/manifests"))),
        "solution": _manifests_in(solution) if solution else [],
        "project": [project] if project else [],
    }
    found = [Source(level, path) for level, paths in places.items() for path in paths]
    return tuple(sorted((*found, *named), key=lambda source: LEVELS.index(source.level)))


def read_manifest(path: Path) -> Manifest:
    """As in Calor, comments, a last comma, and any letter case in a field's name are accepted."""
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), read_text(path))
    try:
        document = json.loads(_LAST_COMMA.sub(r"\1", text))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Fix it.") from None
    except RecursionError:
        raise InputError(f"{path} is nested over the limit of {MAX_NESTING} levels.") from None
    if not isinstance(document, dict) or _SECTIONS.isdisjoint(folded_keys(document)):
        raise InputError(
            f"{path} has no `mappings` or `namespaceDefaults`. Give an effect manifest."
        )
    check_nesting(Row(str(path), document), document)
    return fitted(path, document, Manifest)


def _manifests_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def _folders_above(folder: Path) -> Iterator[Path]:
    for each in folder, *folder.parents:
        yield each
        if os.path.exists(each / ".git"):
            return
