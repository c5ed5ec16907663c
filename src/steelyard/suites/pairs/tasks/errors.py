"""Reads what a program raised, by the `[errors]` table of its language's profile."""

import re

from msgspec import Struct

from steelyard.suites.pairs.calling import Raised
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tables import NEVER, Pattern, table_of

_BANDS = ((0.9, "excellent"), (0.6, "good"), (0.3, "adequate"), (0.1, "poor"), (0.0, "none"))
_STRING = re.compile(r"""(?<!\\)(["'`])((?>(?:\\.|(?!\1)[^\\\n])*))\1""")
_STRING_OF_LINES = re.compile(r"(?s)(`|\"\"\"|''')(.*?)\1")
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
    bare: Pattern = NEVER
    """Found in the message that the language makes up for an assertion without one."""
    named: Pattern = NEVER
    """Found in the types that, but for `checks`, a program must name to raise them on purpose."""
    contract: Pattern = NEVER
    """For the original rule: finds a contract in a program."""
    quality: list[Grade] = []
    """For the original rule. The first that fits counts."""

    def deliberateness(self, raised: Raised, source: str) -> float:
        """1 for a check that says what is wrong, 0.5 for one that does not, 0 for an accident."""
        statements = [found[0] for found in self.raising.regex.finditer(source)]
        message = raised.message.strip()
        is_check = any(check.fits(raised, source) for check in self.checks)
        is_condition = any(f"({message})" in each for each in statements)
        if is_check and (not message or is_condition or self.bare.is_in(message)):
            return 0.5
        name = re.split(r"\W+", raised.type)[-1]
        if (
            not is_check
            and self.named.is_in(raised.type)
            and name not in re.findall(r"\w+", source)
        ):
            return 0.0
        if is_check or (statements and _is_worded_in(message, source)):
            return 1.0
        wordings = [_pieces(each) for each in statements]
        if any(_is_at_an_end(piece, message) for pieces in wordings for piece in pieces):
            return 1.0
        unworded = (each for each, pieces in zip(statements, wordings, strict=True) if not pieces)
        return 0.5 if any(name in re.findall(r"\w+", each) for each in unworded) else 0.0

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
    own = [e for e in _pieces(source) if e in message and _letters(e) >= _LEAST_LETTERS]
    covered = sum(map(_letters, own))
    return any(map(message.startswith, own)) or 0 < _letters(message) <= 2 * covered


def _is_at_an_end(piece: str, message: str) -> bool:
    """For words as short as `n < 0`, which count only in a statement that raises."""
    if len(piece) < 2 or not any(map(str.isalnum, piece)):
        return piece == message
    return f"{message} ".startswith(f"{piece} ") or message.endswith(f" {piece}")


def _pieces(source: str) -> set[str]:
    """The text of its strings, between the places that are filled in."""
    found = (*_STRING.finditer(source), *_STRING_OF_LINES.finditer(source))
    texts = (each[2].replace("\\'", "'").replace('\\"', '"') for each in found)
    return {piece.strip() for text in texts for piece in _FILLED_IN.split(text)} - {""}


def _letters(text: str) -> int:
    return len(_LETTER.findall(text))
