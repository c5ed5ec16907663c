"""One spelling for each short answer, so that no language's way to write a value is favoured."""

import ast
import json
import re
import warnings
from decimal import Decimal

_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,_]\d{3})+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?", re.A
)
_WRAPPED = re.compile(r"(\*\*?(?=\*?[^*])|`+|\$)(.+)\1|\\(?:boxed|text)\{(.+)\}|\\[(\[](.+)\\[)\]]")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTS.split())}
_CONSTANTS = {"true": "yes", "false": "no", "none": "null", "null": "null"}


def normal_form(answer: str) -> str:
    text = undecorated(answer)
    if (collection := _collection(text)) is not None:
        return collection
    if (inner := unquoted(text)) is not None:
        text = inner
    text = " ".join(text.casefold().replace("\u2212", "-").split())
    if _NUMBER.fullmatch(text):
        return _number(text.replace(",", ""))
    return _CONSTANTS.get(text) or NUMBER_WORDS.get(text, text)


def undecorated(answer: str) -> str:
    """Without the Markdown around it, or a full stop after it."""
    text = answer.strip()
    while True:
        text = re.sub(r"(?<=[^.])\.$", "", text)
        if not (wrapped := _WRAPPED.fullmatch(text)):
            return text
        text = (wrapped[2] or wrapped[3] or wrapped[4]).strip()


def unquoted(text: str) -> str | None:
    """None unless it is in quotes."""
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in _QUOTES else None


def is_collection(text: str) -> bool:
    return _collection(undecorated(text)) is not None


def _number(text: str) -> str:
    # Fixed notation is exact, where `normalize` would round to the context's precision.
    digits = format(Decimal(text) or Decimal(0), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _collection(text: str) -> str | None:
    if not text.startswith(("[", "(", "{")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(text, mode="eval").body
        return _spelled(node) if isinstance(node, ast.List | ast.Tuple | ast.Dict) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _as_key(node: ast.expr | None) -> str:
    """JavaScript has only strings for keys, so `1` and `"1"` are one key."""
    key = _spelled(node)
    return json.dumps(key) if _NUMBER.fullmatch(key) else key


def _spelled(node: ast.expr | None) -> str:
    match node:
        case ast.List(members) | ast.Tuple(members):
            return f"[{', '.join(map(_spelled, members))}]"
        case ast.Dict(keys, values):
            entries = (f"{_as_key(k)}: {_spelled(v)}" for k, v in zip(keys, values, strict=True))
            return f"{{{', '.join(sorted(entries))}}}"
        case ast.Constant(str(text)):
            return json.dumps(text)
        case ast.Name(name):
            return _CONSTANTS.get(name) or json.dumps(name)
        case ast.Constant(bool() | None as constant):
            return _CONSTANTS[str(constant).lower()]
        case ast.Constant() | ast.UnaryOp() if _NUMBER.fullmatch(number := ast.unparse(node)):
            return _number(number)
    raise ValueError
