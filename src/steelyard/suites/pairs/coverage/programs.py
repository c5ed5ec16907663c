"""The programs that files, folders and manifests of pairs stand for."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.pairs.corpus import BUNDLED, Side, is_corpus, open_corpus, path_of, read_side
from steelyard.suites.pairs.language import Language, Languages

_NOT_SOURCES = {"node_modules", "__pycache__", "obj", "target"}


class Program(NamedTuple):
    path: Path
    language: Language
    side: Side


def find_programs(
    given: Sequence[Path], home: Home, only: Sequence[str] = (), profiles: Sequence[Path] = ()
) -> list[Program]:
    """By default, the bundled pairs. `only` names the languages to keep."""
    found: dict[Path, Program] = {}
    for path in (Path(os.path.expanduser(each)) for each in given or [BUNDLED]):
        known = Languages(home, path if path.is_dir() else path.parent, profiles)
        wanted = [known.get(name).name for name in only]
        if path.suffix.lower() == ".json" or is_corpus(path):
            programs = _of_manifest(path, home, profiles)
        else:
            programs = _of_folder(path, known) if path.is_dir() else _of_file(path, known, wanted)
        kept = [each for each in programs if not wanted or each.language.name in wanted]
        if not kept:
            languages = " or ".join(wanted) or "a language that has a profile"
            raise InputError(f"{path} holds no program in {languages}. Check the path.")
        found |= {each.path.absolute(): each for each in kept}
    return list(found.values())


def _of_manifest(path: Path, home: Home, profiles: Sequence[Path]) -> Iterator[Program]:
    corpus = open_corpus(path, home, (), profiles)
    for pair in corpus.pairs:
        for language, side in zip(corpus.languages, pair.sides, strict=True):
            yield Program(path_of(corpus.folder, side.file), language, side)


def _of_folder(folder: Path, known: Languages) -> Iterator[Program]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_SOURCES)
        for path in (Path(parent, name) for name in sorted(files)):
            if (language := known.for_file(path)) and path.is_file():
                yield Program(path, language, read_side(Path(), str(path)))


def _of_file(path: Path, known: Languages, wanted: list[str]) -> Iterator[Program]:
    if (side := read_side(Path(), str(path))).problem:
        raise InputError(side.problem)
    if not (language := known.for_file(path) or (known.get(wanted[0]) if wanted else None)):
        raise InputError(f"The name of {path} tells no language. Give --languages NAME.")
    yield Program(path, language, side)
