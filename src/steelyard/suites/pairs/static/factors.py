"""A language's factor tables: the data behind the eight heuristic metrics."""

import re
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.store.documents import converted, read_toml
from steelyard.suites.pairs.language import Language

METRICS = (
    "TokenEconomics",
    "GenerationAccuracy",
    "Comprehension",
    "EditPrecision",
    "ErrorDetection",
    "InformationDensity",
    "RefactoringStability",
    "Correctness",
)
BUILT_IN = ("parses", "tokens", "characters", "lines", "functions", "loops", "branches", "edits")
TARGET = "{target}"

MAX_LEVELS = 32

_EVEN = Path(__file__).with_name("even.toml")


class Detector(NamedTuple):
    kind: str
    pattern: str

    def __str__(self) -> str:
        return self.pattern if self.kind == "text" else f"{self.kind} {self.pattern}"


class Factor(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """Counts something in a program, and turns the count into a number. See docs/languages.md."""

    text: str | list[str] = []
    regex: str | list[str] = []
    node: str | list[str] = []
    keyword: str | list[str] = []
    longest_list: str | list[str] = []
    use: str | list[str] = []
    tokens_after: list[tuple[str, str]] = []
    all: list["Factor"] = []
    any: list["Factor"] = []

    more_than: float = 0
    at_most: "float | Factor" = inf
    unless: "Factor | None" = None

    score: float = 0
    each: float = 0
    log: float = 0
    add: list["Factor"] = []
    times: list["Factor"] = []
    over: "Factor | None" = None
    root: int = 1
    floor: float = -inf
    cap: float = inf
    otherwise: float = 0
    weight: float = 1

    def __post_init__(self) -> None:
        kinds = ("text", "regex", "node", "keyword", "longest_list")
        self.detectors = [Detector(k, each) for k in kinds for each in _several(getattr(self, k))]
        self.names = _several(self.use)
        self.counts = bool(
            self.detectors or self.names or self.tokens_after or self.all or self.any
        )
        self.is_bare_count = not (self.score or self.each or self.log or self.add)
        if self.root < 1:
            raise ValueError("Give a `root` of 1 or more")
        for kind, pattern in self.detectors:
            if kind in ("regex", "longest_list"):
                _check_regex(pattern)
        for pattern, _ in self.tokens_after:
            _check_regex(pattern)

    @property
    def parts(self) -> list["Factor"]:
        single = (self.at_most, self.unless, self.over)
        several = (*self.all, *self.any, *self.add, *self.times)
        return [*several, *(each for each in single if isinstance(each, Factor))]


class Edit(Factor, kw_only=True):
    """An imagined change. It is scored on a pair if `finds` matches on either side."""

    finds: str
    target: str = ""
    """What `{target}` stands for, unless `finds` captures something."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_regex(self.finds)


class _Sections(Struct, forbid_unknown_fields=True):
    extends: Literal["even"] | None = None
    website_name: str | None = None
    named: dict[str, Any] = {}
    edits: dict[str, Any] = {}


class Tables:
    """Raises `InputError` for a table that cannot be used. A metric may have none."""

    def __init__(self, language: Language) -> None:
        self._place = place = Path(f"The profile of {language.name}")
        own = {key: each for key, each in language.factors.items() if key not in METRICS}
        sections = converted(place, own, _Sections, "factors")
        inherited = read_toml(_EVEN) if sections.extends else {}
        given = inherited | language.factors
        self.language, self.is_even = language, bool(sections.extends)
        self.website_name = sections.website_name or language.name
        self.metrics = {
            name: converted(place, given[name], Factor, f"factors.{name}")
            for name in METRICS
            if name in given
        }
        self.named = {
            name: converted(place, table, Factor, f"factors.named.{name}")
            for name, table in (inherited.get("named", {}) | sections.named).items()
        }
        self.edits = {
            name: converted(place, table, Edit, f"factors.edits.{name}")
            for name, table in sections.edits.items()
        }
        self._reached = {name: list(self._from(f, set())) for name, f in self.metrics.items()}

    def factors_of(self, metric: str) -> list[Factor]:
        """All that its score depends on."""
        return self._reached[metric]

    def detectors_of(self, metrics: Sequence[str]) -> dict[Detector, list[str]]:
        """With the metrics that each serves."""
        found: dict[Detector, list[str]] = {}
        for metric in metrics:
            for detector in (each for f in self.factors_of(metric) for each in f.detectors):
                if metric not in found.setdefault(detector, []):
                    found[detector].append(metric)
        return found

    def _from(
        self, factor: Factor, seen: set[str], within: tuple[str, ...] = ()
    ) -> Iterator[Factor]:
        """Each named factor comes once. `within` has a name, or "", for each factor around it."""
        yield factor
        if len(within) > MAX_LEVELS:
            raise InputError(f"{self._place} nests factors over the limit of {MAX_LEVELS} levels.")
        if not self.language.syntax.grammar and (factor.node or factor.keyword):
            raise InputError(f"{self._place} counts nodes without `syntax.grammar`. Name one.")
        for part in factor.parts:
            yield from self._from(part, seen, (*within, ""))
        for name in factor.names:
            if name in within:
                raise InputError(f"{self._place}: the factor {name} uses itself. Break the circle.")
            if name in seen:
                continue
            seen.add(name)
            if name in self.named:
                yield from self._from(self.named[name], seen, (*within, name))
            elif name not in BUILT_IN:
                raise InputError(
                    f"{self._place} uses the factor {name}. Define it under `factors.named`, "
                    f"or choose from {listed(BUILT_IN)}."
                )
            elif name == "edits":
                for edit in self.edits.values():
                    yield from self._from(edit, seen, (*within, name))


def _several(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def _check_regex(pattern: str) -> None:
    try:
        re.compile(pattern.replace(TARGET, "target"))
    except re.error as error:
        raise ValueError(f"{pattern} is no regular expression: {error}") from None
