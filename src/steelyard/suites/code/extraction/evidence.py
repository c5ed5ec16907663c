"""Tells a chat reply from plain code, however broken, without compiling either."""

import keyword
import re

from steelyard.llm.framing import MARKER, may_hold_marker
from steelyard.suites.code.extraction.lexing import TRIPLE_QUOTED

_NOT_KEYWORD = rf"(?!(?:{'|'.join(keyword.kwlist)}|match|case|print|exec|type)\b)"
_WORD = rf"{_NOT_KEYWORD}[^\W\d_]++(?:['\u2019-][^\W\d_]++)?"
_SENTENCES = [
    rf"{_WORD},? (?:\w++,? ){{0,3}}?{_WORD},? {_WORD}",  # Python has no two bare words in a row
    rf"(?=[A-Z]){_WORD}(?>(?:,? [\w']++){{0,12}})(?:[.!?](?!\S)|:[ \t\r]*+$)",
    r"[A-Z][a-z]++,? [a-z]++ \S",
    rf"(?=[A-Z]){_WORD}(?>(?: \w++){{0,12}}):? `",
    r"\*\*\w[^\n*]{0,200}+\*\*|(?:\d{1,3}[.)]|[-*]) (?:\*\*|`|[^\W\d]++ [^\W\d])|>>> |-{3,}+\r?$",
    r"[^\n=#\"'\u3002\uff01\uff0c\uff1a]{0,200}+[\u3002\uff01\uff0c\uff1a](?<![ -~].)",
]
PROSE = re.compile("|".join(_SENTENCES), re.M)
# Code in a function is indented further than prose is.
_PROSE_LINE = re.compile(rf"\n ?(?![\s#]|def |import |from |assert )(?:{PROSE.pattern})", re.M)
_STRING_OR_COMMENT = re.compile(
    rf"""(?<!\\)(?:{TRIPLE_QUOTED})|(?<!\w)[rbf]?(?:"[^"\n]{{0,200}}"|'[^'\n]{{0,200}}')|\#[^\n]*+""",
    re.S,
)


def is_chat(text: str) -> bool:
    """Whether there is a fence, a marker or a sentence outside its strings and comments."""
    return _shows_chat(text) and _shows_chat(_STRING_OR_COMMENT.sub("''", text))


def _shows_chat(text: str) -> bool:
    return bool(
        "```" in text
        or "~~~" in text
        or "`def " in text
        or _PROSE_LINE.search("\n" + text)
        or (may_hold_marker(text) and MARKER.search(text))
    )
