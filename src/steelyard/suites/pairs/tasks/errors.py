"""Reads what a program raised, by the `[errors]` table of its language's profile."""

import re

from msgspec import Struct

from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tables import NEVER, Pattern, table_of
from steelyard.suites.pairs.workshop import Raised

_BANDS = ((0.9, "excellent"), (0.6, "good"), (0.3, "adequate"), (0.1, "poor"), (0.0, "none"))
_STRING = re.compile(r"""(?<!\\)(["'`])((?>(?:\\.|(?!\1)[^\\\n])*))\1""")
_FILLED_IN = re.compile(r"\$?\{[^{}]*+\}|%[-.\d]*+\w|\\.")
_LETTER = re.compile(r"[^\W\d_]")
_LEAST_LETTERS = 3
_ANY = Pattern("")
_RAISING = Pattern(r"\b(?:raise|throw|panic|assert)\b.*")


class Kind(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Of error. Each of its patterns must be found."""

    type: Pattern = _ANY
    message: Pattern = _ANY
    details: dict[str, Pattern] = {}
    source: Pattern = _ANY

    def fits(self, raised: Raised, source: str) -> bool:
        types = raised.type, *raised.details.get("bases", "").split()
        found = [
            (self.message, raised.message),
            (self.source, source),
            *((pattern, raised.details.get(name, "")) for name, pattern in self.details.items()),
        ]
        return any(map(self.type.is_in, types)) and all(each.is_in(text) for each, text in found)


class Bonus(Kind, frozen=True, kw_only=True):
    score: float


class Grade(Bonus, frozen=True, kw_only=True):
    bonuses: list[Bonus] = []


_ANY_OTHER = [Grade(message=Pattern("(?s)."), score=0.15), Grade(score=0.1)]


class Errors(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    raising: Pattern = _RAISING
    """Finds the statements that raise."""
    checks: list[Kind] = []
    """Deliberate errors whose words are the language's own, as those of an assertion are."""
    contract: Pattern = NEVER
    """For the original rule: finds a contract in a program."""
    quality: list[Grade] = []
    """For the original rule. The first that fits counts."""

    def deliberateness(self, raised: Raised, source: str) -> float:
        """1 for a check that says what is wrong, 0.5 for one that does not, 0 for an accident."""
        statements = [found[0] for found in self.raising.regex.finditer(source)]
        if statements and _is_worded_in(raised.message, source):
            return 1.0
        if any(check.fits(raised, source) for check in self.checks):
            return 1.0 if raised.message.strip() else 0.5
        name = re.split(r"\W+", raised.type)[-1]
        unworded = (re.findall(r"\w+", each) for each in statements if not _STRING.search(each))
        return 0.5 if any(name in words for words in unworded) else 0.0

    def original_quality(self, raised: Raised, source: str) -> float:
        grade = next(each for each in (*self.quality, *_ANY_OTHER) if each.fits(raised, source))
        earned = (bonus.score for bonus in grade.bonuses if bonus.fits(raised, source))
        return min(1.0, round(grade.score + sum(earned), 9))


def errors_of(language: Language) -> Errors:
    return table_of(language, "errors", Errors)


def band_of(quality: float) -> str:
    return next(name for least, name in _BANDS if round(quality, 9) >= least)


def _is_worded_in(message: str, source: str) -> bool:
    """Whether the program's own strings begin the message, or make up half of it."""
    message = message.strip()
    pieces = {
        piece.strip()
        for found in _STRING.finditer(source)
        for piece in _FILLED_IN.split(found[2].replace("\\'", "'").replace('\\"', '"'))
    }
    own = [piece for piece in pieces if piece in message and _letters(piece) >= _LEAST_LETTERS]
    covered = sum(map(_letters, own))
    return any(map(message.startswith, own)) or 0 < _letters(message) <= 2 * covered


def _letters(text: str) -> int:
    return len(_LETTER.findall(text))
