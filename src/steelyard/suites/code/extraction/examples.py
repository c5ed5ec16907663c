"""Tells usage examples and tests from the set-up that an answer relies on."""

import ast
import re

from steelyard.suites.code.extraction.pieces import Piece

_MAIN_GUARD = re.compile(r"if\W+(?:__name__\W*==\W*__main__|__main__\W*==\W*__name__)")


def is_main_guard(piece: Piece) -> bool:
    return bool(_MAIN_GUARD.match(piece.source))


def examples_among(pieces: list[Piece], answer: Piece, entry_point: str) -> set[Piece]:
    """Statements that try the entry point or read input, and those after them in their block."""
    examples: set[Piece] = set()
    trying = {entry_point, "input"}
    example_block = None
    for piece in pieces:
        if piece.is_import:
            continue
        tries = not trying.isdisjoint(piece.names.calls)
        if piece.defines:
            trying.update([piece.defines] if tries else [])
            continue
        node = piece.nodes[0]
        if isinstance(node, ast.Assign) and _only_sets_attribute(piece, entry_point):
            continue
        if tries or isinstance(node, ast.Assert) or "sys.stdin" in piece.source:
            examples.add(piece)
            if tries and (piece.block, piece.start) > (answer.block, answer.start):
                example_block = piece.block
        elif piece.block == example_block:
            examples.add(piece)
    return examples | _arguments_of(examples, pieces, answer)


def _arguments_of(examples: set[Piece], pieces: list[Piece], answer: Piece) -> set[Piece]:
    """Such as `string = "abc"` before `f(string)`, where the answer's `string` is the module."""
    passed = {name for piece in examples for name in piece.names.reads}
    taken: set[str] = set()
    arguments = set()
    for piece in pieces:
        if (piece.block, piece.start) < (answer.block, answer.start):
            taken |= piece.names.binds & passed
        elif piece.nodes and isinstance(piece.nodes[0], ast.Assign):
            binds = piece.names.binds
            if binds and binds <= taken and not piece.names.reads:
                arguments.add(piece)
    return arguments


def _only_sets_attribute(piece: Piece, entry_point: str) -> bool:
    return entry_point in piece.names.changes and entry_point not in piece.names.calls
