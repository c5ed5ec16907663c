"""Gives the prompt's header to a function body that came without one."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from steelyard.suites.code.extraction.evidence import PROSE
from steelyard.suites.code.extraction.lexing import dedented
from steelyard.suites.code.extraction.pieces import Piece
from steelyard.suites.code.extraction.syntax import parsed

_RETURNS = re.compile(r"(?:^|[:;])[ \t]*+(?:return|yield)\b", re.M)
_SUITE_INDENT = re.compile(r":[ \t]*+(?:#[^\n]*+)?\n(?>(?:[ \t]*+\n)*)([ \t]+)")
_KEYWORD = re.compile(r"(?:if|for|while|try|with|return)\b")


@dataclass(eq=False)
class Body(Piece):
    """A definition whose header is the prompt's."""


def with_headers(pieces: list[Piece], text: str, header: Piece) -> Iterator[Piece]:
    for run in _runs(pieces):
        returning = [n for n, piece in enumerate(run) if _returns(piece)]
        first = run[0]
        has_own_header = any(piece.defines == header.defines for piece in run)
        if not returning or (has_own_header and not first.indent):
            yield from run
            continue
        # With no indent to mark its end, a body is told from an example by its last return.
        size = len(run) if first.indent else returning[-1] + 1
        while size < len(run) and (run[size].indent or run[size].defines):
            size += 1
        end = run[size - 1].end
        source = _joined(header.source, text[first.start : end], first.indent)
        yield Body(source, parsed(source) or [], first.block, first.start, end)
        yield from run[size:]


def _returns(piece: Piece) -> bool:
    """A `return` of a function that it defines, as under `try`, is not its own."""
    if piece.defines or _is_prose(piece) or not _RETURNS.search(piece.source):
        return False
    if not piece.nodes or "def " not in piece.source:
        return True
    waiting: list[ast.AST] = [*piece.nodes]
    while waiting:
        if isinstance(node := waiting.pop(), ast.Return | ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += ast.iter_child_nodes(node)
    return False


def _is_prose(piece: Piece) -> bool:
    if piece.nodes or piece.defines:
        return False
    if _KEYWORD.match(piece.source):
        return not piece.indent and piece.source.endswith(".")
    return not piece.indent or bool(PROSE.match(piece.source))


def _runs(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Stretches of code that could be one suite."""
    run: list[Piece] = []
    only_preamble = True
    for piece in pieces:
        if run and (
            piece.block != run[0].block
            or piece.indent < run[0].indent
            or (piece.indent > run[0].indent and only_preamble)
            or _is_prose(piece)
            or _is_prose(run[0])
        ):
            yield run
            run, only_preamble = [], True
        run.append(piece)
        only_preamble = only_preamble and (piece.is_import or bool(piece.defines))
    if run:
        yield run


def _joined(header: str, body: str, indent: int) -> str:
    suite = _SUITE_INDENT.search(header)
    margin = suite[1] if suite else "    "
    # As it stands, it is at the header's margin, or it lost its first indent to a `strip`.
    as_given = f"{header}\n{margin}{body}"
    if indent == len(margin) and parsed(as_given):
        return as_given
    shifted = f"{header}\n{margin}" + dedented(body, indent).replace("\n", f"\n{margin}")
    return as_given if not indent and not parsed(shifted) else shifted
