"""Chooses the final answer among a reply's attempts at the entry point."""

import ast
import re
from enum import IntEnum
from functools import cached_property

from steelyard.suites.code.extraction.bodies import Body
from steelyard.suites.code.extraction.pieces import Piece
from steelyard.suites.code.extraction.remarks import (
    is_aside,
    is_counterexample,
    is_rewrite,
    lead_in,
    opens_another_language,
    recommended,
)

_RETURNS = re.compile(r"\b(?:return|yield)\b")
_REST_IS_BLANK = re.compile(r"\s*+\Z")
_FILLERS = ("pass", "...", "NotImplementedError", ")")
_BARE_HEADER = re.compile(r"(?:async )?def \w+ ?\([^()]*\)(?: *->[^:\n]*)?:?(?>(?:\s*#[^\n]*+)*)\Z")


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
    """The attempt that the reply recommends, or else its last real one, even if it is broken."""
    options: list[Piece] = []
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
        if standing is _Standing.DEFINITION and _is_option(piece, text):
            options.append(piece)
    if best is None:
        return None
    has_choice = len(options) > 1 and best.piece in options
    return (recommended(options, text) if has_choice else None) or best.piece


def is_renamed_rewrite(piece: Piece, answer: Piece, text: str) -> bool:
    """A function with the answer's parameters, introduced as its corrected or final form."""
    functions = [
        node for node in (*piece.nodes, *answer.nodes) if isinstance(node, ast.FunctionDef)
    ]
    parameters = [[argument.arg for argument in function.args.args] for function in functions]
    return len(parameters) == 2 and parameters[0] == parameters[1] and is_rewrite(piece, text)


def _is_option(piece: Piece, text: str) -> bool:
    return not is_stub(piece) and not is_counterexample(piece, text)


def is_stub(piece: Piece) -> bool:
    """A function that is only a header, a docstring and a placeholder."""
    if not piece.nodes:
        return bool(_BARE_HEADER.match(piece.source))
    function = piece.nodes[0]
    return isinstance(function, ast.FunctionDef) and all(map(_is_placeholder, function.body))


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
    if attempt.standing and not is_stub(piece) and is_rewrite(piece, text):
        return True
    if attempt.standing < best.standing or is_counterexample(piece, text):
        return False
    is_settled = earlier.nodes and attempt.standing == best.standing
    if is_settled and is_aside(piece, earlier, text):
        return False
    if is_stub(piece):
        # A new block that ends at its header or docstring is a rewrite that ran out of tokens.
        return is_cut_off and piece.block > earlier.block and not piece.source.endswith(_FILLERS)
    if not piece.nodes:
        if piece.block == earlier.block and is_cut_off and earlier.source.startswith(piece.source):
            return bool(lead_in(piece, text))  # without one, the model is repeating itself
        if not is_cut_off and opens_another_language(piece, text):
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
