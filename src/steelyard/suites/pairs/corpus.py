"""A manifest of paired programs. Calor's `manifest.json` is read as it is."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.store.documents import read_document, read_text
from steelyard.store.home import Home
from steelyard.suites.pairs.fields import fitted, folded_key, folded_keys
from steelyard.suites.pairs.language import Language, Languages

BUNDLED = Path(__file__).with_name("corpus")

MANIFEST_NAME = "manifest.json"


class Question(Struct, frozen=True):
    question: str
    answer: str | int | float | bool
    id: str | int = ""
    category: str = ""
    difficulty: int | None = None
    accept: list[str] = []
    """Other right answers."""


class Calls(Struct, frozen=True):
    function: str
    """Letter case and underscores make no difference, so one name serves both sides."""
    inputs: list[list[Any]] = []


class _Entry(Struct, frozen=True):
    name: str
    id: str | int = ""
    category: str = ""
    level: int | None = None
    features: list[str] = []
    calls: list[Calls] = []
    stdin: list[str] = []
    questions: list[Question] = []


class _File(Struct, frozen=True, rename="camel"):
    benchmarks: list[dict[str, Any]]
    languages: list[str] = []
    comprehension_questions: dict[str, list[Question]] = {}


class Side(Struct, frozen=True):
    file: str
    """As the manifest names it."""
    text: str | None
    problem: str | None = None
    """Why it has no text."""


class Pair(Struct, frozen=True, kw_only=True):
    name: str
    """Unique in its corpus, which an `id` need not be."""
    id: str
    category: str
    level: int | None
    features: list[str]
    sides: tuple[Side, Side]
    calls: list[Calls]
    stdin: list[str]
    """Inputs for whole programs."""
    questions: list[Question]

    @property
    def item_id(self) -> str:
        """An id is printable, which a tab or the joiner in an emoji is not."""
        return self.name if self.name.isprintable() else repr(self.name)[1:-1]


class Corpus(Struct, frozen=True):
    name: str
    manifest: Path
    languages: tuple[Language, Language]
    """A ratio above 1 favours the first."""
    pairs: list[Pair]
    files: list[Path]
    """The manifest and all of its programs, whichever pairs are chosen."""

    @property
    def folder(self) -> Path:
        return self.manifest.parent

    def filtered(self, pattern: str) -> "Corpus":
        """With the pairs that have this text, or this pattern with * and ?, in CATEGORY/NAME."""
        pairs = [
            pair
            for pair in self.pairs
            if pattern.lower() in (place := f"{pair.category}/{pair.name}".lower())
            or fnmatchcase(place, f"*{pattern.lower()}*")
        ]
        if not pairs:
            raise InputError(f"No pair of {self.name} matches --filter {pattern}. Change it.")
        return replace(self, pairs=pairs)


def open_corpus(
    given: Path | None, home: Home, languages: Sequence[str] = (), profiles: Sequence[Path] = ()
) -> Corpus:
    """`given` is a manifest or its folder. By default, the bundled one, in its two languages."""
    path = Path(os.path.expanduser(given or BUNDLED)).absolute()
    path = path / MANIFEST_NAME if path.is_dir() else path
    file = fitted(path, read_document(path), _File)
    if not (rows := file.benchmarks):
        raise InputError(f"{path} lists no pair under `benchmarks`.")
    shown = [key.removesuffix("file") for key in folded_keys(rows[0]) if key.endswith("file")]
    known, asked = Languages(home, path.parent, profiles), file.comprehension_questions
    first, second = known.two(languages or file.languages or shown, path)
    pairs: dict[str, Pair] = {}
    for number, row in enumerate(rows):
        entry = fitted(path, row, _Entry, place := f"benchmarks[{number}]")
        if not entry.name.strip() or entry.name.splitlines() != [entry.name]:
            raise InputError(f"{path}: `{place}.name` is {entry.name!r}. Give a line of text.")
        if entry.name in pairs:
            raise InputError(f"{path}: the `name` {entry.name} is there twice. Give each its own.")
        pairs[entry.name] = Pair(
            name=entry.name,
            id=str(entry.id),
            category=entry.category.strip(),
            level=entry.level,
            features=entry.features,
            sides=(_side(path, place, row, first), _side(path, place, row, second)),
            calls=entry.calls,
            stdin=entry.stdin,
            # Where two pairs share an id, its questions are the first one's.
            questions=entry.questions or asked.get(entry.name) or asked.pop(str(entry.id), []),
        )
    name = path.parent.name if path.name.lower() == MANIFEST_NAME else path.stem
    files = [path_of(path.parent, side.file) for pair in pairs.values() for side in pair.sides]
    return Corpus(name, path, (first, second), list(pairs.values()), [path, *files])


def is_corpus(folder: Path) -> bool:
    """Web apps and browser extensions have a `manifest.json` too."""
    path = folder / MANIFEST_NAME
    return path.is_file() and "benchmarks" in folded_keys(read_document(path))


def _side(manifest: Path, place: str, row: dict[str, Any], language: Language) -> Side:
    keys = [folded_key(f"{name}File") for name in (language.name, *language.aliases)]
    file = next((value for key, value in row.items() if folded_key(key) in keys), None)
    if not isinstance(file, str):
        raise InputError(f"{manifest}: the field `{place}.{language.name}File` is missing. Add it.")
    return read_side(manifest.parent, file.strip())


def tidied(text: str) -> str:
    """Without an editor's habits: space at the end of a line, and the line ends that end a file."""
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n")) + "\n"


def path_of(folder: Path, file: str) -> Path:
    return folder / file.replace("\\", "/")


def read_side(folder: Path, file: str) -> Side:
    try:
        return Side(file, read_text(path_of(folder, file)).removeprefix("\ufeff"))
    except InputError as error:
        return Side(file, None, str(error))
