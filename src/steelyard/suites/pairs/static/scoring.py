"""Scores one program by its language's factor tables."""

import re
import unicodedata
from collections.abc import Callable
from math import log2, prod
from statistics import fmean

from steelyard.suites.pairs.corpus import tidied
from steelyard.suites.pairs.parsing import Parsed
from steelyard.suites.pairs.static.factors import TARGET, Detector, Factor, Tables

_ASCII_MARKS = r"!-/:-@\[-`{-~"
_TOKEN = re.compile(rf"[{_ASCII_MARKS}]|[^\s{_ASCII_MARKS}]+")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_WITHOUT_EDITS = 0.5
_LOG_SPAN = 3  # seven occurrences earn the whole of a `log` amount


def count_tokens(text: str) -> int:
    """Each punctuation mark or symbol is one, and so is each run of other visible characters."""
    for character in set(_BEYOND_ASCII.findall(text)):
        if unicodedata.category(character)[0] in "PS":
            text = text.replace(character, ".")
    return len(_TOKEN.findall(text))


class Scorer:
    def __init__(self, tables: Tables, text: str) -> None:
        # Calor's tables count the line ends of a file as it was saved.
        text = tidied(text) if tables.is_even else text
        self.tables, self.parsed = tables, Parsed(tables.language, text)
        self.fired: set[Detector] = set()
        self._counts: dict[tuple[Detector, str], int] = {}
        self._values: dict[tuple[str, str], float] = {}
        self._edits: list[str] = []
        self._target = ""

    def scores(self, metrics: list[str], other: "Scorer") -> dict[str, float]:
        """The other side of the pair has a say in which edits are imagined."""
        self._edits = [
            name
            for name in self.tables.edits
            if name in other.tables.edits and (self._place_of(name) or other._place_of(name))
        ]
        return {name: self._value(self.tables.metrics[name]) for name in metrics}

    def _value(self, factor: Factor) -> float:
        # Parts are scored whatever the count, so that every detector is tried on every program.
        count = self._count(factor)
        if factor.is_bare_count:
            value = count
        else:
            value = factor.score + factor.each * count + sum(map(self._value, factor.add))
            if factor.log:
                value += factor.log * min(1, log2(1 + count) / _LOG_SPAN)
        if factor.times:
            value *= prod(map(self._value, factor.times))
        if factor.over:
            divisor = self._value(factor.over)
            value = value / divisor if divisor else 0
        if factor.root != 1:
            value = max(value, 0) ** (1 / factor.root)
        value = value if count else factor.otherwise
        return factor.weight * min(max(value, factor.floor), factor.cap)

    def _count(self, factor: Factor) -> float:
        count: float = 0 if factor.counts else 1
        for detector in factor.detectors:
            count += self._occurrences(detector)
        for name in factor.names:
            count += self._named(name)
        for part in factor.any:
            count += self._value(part)
        if factor.all:
            count += min(map(self._value, factor.all))
        if factor.tokens_after:
            text = self.parsed.text
            for pattern, replacement in factor.tokens_after:
                text = re.sub(pattern, replacement.replace("\\", r"\\"), text)
            count += count_tokens(text)
        most = self._value(factor.at_most) if isinstance(factor.at_most, Factor) else factor.at_most
        if factor.unless and self._value(factor.unless):
            return 0
        return count if max(factor.more_than, 0) < count <= most else 0

    def _named(self, name: str) -> float:
        if (key := (name, self._target)) not in self._values:
            own = self.tables.named.get(name)
            self._values[key] = self._value(own) if own else _BUILT_IN[name](self)
        return self._values[key]

    def _occurrences(self, detector: Detector) -> int:
        key = detector, self._target if TARGET in detector.pattern else ""
        if (count := self._counts.get(key)) is None:
            count = self._counts[key] = self._search(*detector)
            if count:
                self.fired.add(detector)
        return count

    def _search(self, kind: str, pattern: str) -> int:
        parsed = self.parsed
        if kind == "text":
            return parsed.text.count(pattern.replace(TARGET, self._target))
        if kind == "node":
            return len(parsed.matching([pattern]))
        if kind == "keyword":
            return sum(not node.is_named for node in parsed.nodes.get(pattern, ()))
        if TARGET in pattern:
            pattern = pattern.replace(TARGET, re.escape(self._target))
        if kind == "regex":
            return len(re.findall(pattern, parsed.text))
        lists = (found[0] for found in re.finditer(pattern, parsed.text))
        return max((each.count(",") + 1 for each in lists), default=0)

    def _place_of(self, edit: str) -> re.Match[str] | None:
        return re.search(self.tables.edits[edit].finds, self.parsed.text)

    def _mean_edit(self) -> float:
        scores = []
        for name in self._edits:
            edit, found = self.tables.edits[name], self._place_of(name)
            self._target = next(filter(None, found.groups() if found else ()), edit.target)
            scores.append(self._value(edit))
        self._target = ""
        return fmean(scores) if scores else _WITHOUT_EDITS


_BUILT_IN: dict[str, Callable[[Scorer], float]] = {
    "parses": lambda scorer: int(scorer.parsed.error is None),
    "tokens": lambda scorer: count_tokens(scorer.parsed.text),
    "characters": lambda scorer: len(text := scorer.parsed.text) - sum(map(text.count, " \t\r\n")),
    "lines": lambda scorer: scorer.parsed.text.count("\n") + 1,
    "functions": lambda scorer: len(scorer.parsed.structure.functions),
    "loops": lambda scorer: scorer.parsed.structure.loops,
    "branches": lambda scorer: scorer.parsed.structure.branches,
    "edits": Scorer._mean_edit,
}
