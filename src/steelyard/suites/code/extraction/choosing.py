"""Chooses the final answer among a reply's attempts at the entry point."""

import ast
import re
from enum import IntEnum
from functools import cached_property

from steelyard.suites.code.extraction.bodies import Body
from steelyard.suites.code.extraction.pieces import Piece

_VERSION = r"(?:\w+ )?(?:version|approach|way|solution|implementation|code|attempt|example)"
_COUNTEREXAMPLE = re.compile(
    r"(?:common|typical|classic|frequent|tempting) (?:mistake|error|pitfall|bug)"
    r"|^\W*(?:do not|don't|never|avoid) (?:do|doing|write|writing|use|using)\b|what not to"
    r"|(?:for|in|by) (?:comparison|contrast)|would (?:be wrong|be incorrect|fail|not work)"
    rf"|\b(?:wrong|incorrect|buggy|broken|bad|flawed|naive|original) {_VERSION}"
    r"(?:\W*$| is| would| might| looks| \()"
    r"|(?:following|below)\b.{0,40}\b(?:wrong|incorrect|fails)|^\W*(?:wrong|incorrect|bad)\W*$",
    re.I,
)
_CORRECTION = re.compile(
    r"\b(?:fix\w*|correct(?:ed|ion)?|final|instead|revis\w+|rewrit\w+|updated?|improved?|better"
    r"|above|previous|oops|wait|sorry|again|was|made|so|without|avoids|avoiding"
    r"|doesn't|does not|no longer|unlike|than|replac\w+)\b",
    re.I,
)
_REWRITE = re.compile(
    r"\b(?:corrected|fixed|final|revised|updated) (?:function )?"
    r"(?:body|version|code|implementation|solution|function|answer)(?: is| below)?\W*$",
    re.I,
)
_ALTERNATIVE = re.compile(r"\b(?:alternative(?:ly)?|(?:can|could) also|if you prefer)\b", re.I)
_RETURNS = re.compile(r"\b(?:return|yield)\b")
_REST_IS_BLANK = re.compile(r"\s*+\Z")
_FILLERS = ("pass", "...", "NotImplementedError", ")")
_BARE_HEADER = re.compile(r"(?:async )?def \w+ ?\([^()]*\)(?: *->[^:\n]*)?:?(?:\s*#[^\n]*+)*+\Z")


class _Standing(IntEnum):
    """An attempt replaces an earlier one if it stands as high, or is called a rewrite."""

    MENTION = 0
    BODY = 1
    DEFINITION = 2


class _Attempt:
    def __init__(self, piece: Piece, standing: _Standing) -> None:
        self.piece, self.standing = piece, standing

    @cached_property
    def lines(self) -> set[str]:
        return {line.strip() for line in self.piece.source.split("\n")} - {"", "..."}

    @cached_property
    def last_line(self) -> str:
        return self.piece.source.rpartition("\n")[2].strip()


def final_answer(pieces: list[Piece], text: str, entry_point: str) -> Piece | None:
    """The last real attempt, even if it is broken."""
    best: _Attempt | None = None
    for piece in pieces:
        standing = _standing(piece, entry_point, first=best is None)
        if standing is None:
            continue
        attempt = _Attempt(piece, standing)
        if best is None:
            if is_counterexample(piece, text):
                attempt.standing = _Standing.MENTION
            best = None if is_stub(piece) else attempt
        elif _replaces(attempt, best, text):
            best = attempt
    return best.piece if best else None


def is_stub(piece: Piece) -> bool:
    """A function that is only a header, a docstring and a placeholder."""
    if not piece.nodes:
        return bool(_BARE_HEADER.match(piece.source))
    function = piece.nodes[0]
    return isinstance(function, ast.FunctionDef) and all(map(_is_placeholder, function.body))


def is_counterexample(piece: Piece, text: str) -> bool:
    sentence = _lead_in(piece, text)
    return bool(_COUNTEREXAMPLE.search(sentence)) and not _CORRECTION.search(sentence)


def is_quoted_from(part: Piece, whole: Piece) -> bool:
    return _is_excerpt(*(_Attempt(piece, _Standing.DEFINITION) for piece in (part, whole)))


def _is_placeholder(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        return isinstance(raised, ast.Name) and raised.id == "NotImplementedError"
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)


def _standing(piece: Piece, entry_point: str, *, first: bool) -> _Standing | None:
    if isinstance(piece, Body):
        return _Standing.BODY
    if entry_point not in piece.source:
        return None
    if piece.defines == entry_point:
        if piece.is_inline and "\n" not in piece.source:
            return _Standing.MENTION if piece.nodes else None
        return _Standing.DEFINITION
    if entry_point not in piece.names.binds or entry_point in piece.names.reads_on_load:
        return None
    node = piece.nodes[0]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        is_function = isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute)
        return _Standing.DEFINITION if is_function else _Standing.MENTION
    return _Standing.MENTION if first else None


def _replaces(attempt: _Attempt, best: _Attempt, text: str) -> bool:
    piece, earlier = attempt.piece, best.piece
    is_cut_off = bool(_REST_IS_BLANK.match(text, piece.end))
    if attempt.standing and not is_stub(piece) and _REWRITE.search(_lead_in(piece, text)):
        return True
    if attempt.standing < best.standing or is_counterexample(piece, text):
        return False
    if is_stub(piece):
        # A new block that ends at its header or docstring is a rewrite that ran out of tokens.
        return is_cut_off and piece.block > earlier.block and not piece.source.endswith(_FILLERS)
    if not piece.nodes:
        if piece.block == earlier.block and is_cut_off and earlier.source.startswith(piece.source):
            return bool(_lead_in(piece, text))  # without one, the model is repeating itself
        sentence = _lead_in(piece, text)
        if _ALTERNATIVE.search(sentence) and not _CORRECTION.search(sentence):
            return False
        is_one_line = "\n" not in piece.source
        if is_one_line and not is_cut_off and not text.startswith("\n```", piece.end):
            return False  # a sentence that starts with the signature
    if is_cut_off:
        return True
    return not _is_excerpt(attempt, best)


def _is_excerpt(attempt: _Attempt, whole: _Attempt) -> bool:
    """Part of an answer, quoted to explain it."""
    piece = attempt.piece
    if "..." in map(str.strip, piece.source.split("\n")) and not _RETURNS.search(piece.source):
        return True
    is_whole = piece.nodes and not isinstance(piece, Body) and whole.last_line in attempt.lines
    return not is_whole and attempt.lines <= whole.lines


def _lead_in(piece: Piece, text: str) -> str:
    """The sentence or comment that introduces a piece."""
    for line in reversed(text[max(0, piece.start - 400) : piece.start].split("\n")):
        if line.startswith(("    ", "\t")) and line.strip() and not piece.indent:
            break
        words = re.split("```|~~~", line)[0].strip()
        if words and not words.startswith(("import ", "from ")):
            return re.split(r"(?<=[.!?]) ", words)[-1]
    return ""
