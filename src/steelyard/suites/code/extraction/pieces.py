"""Splits text into statements and lines of prose.

Fences only separate blocks. Replies leave out, add and mislabel them too often for more trust.
"""

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from steelyard.core.names import Names, names_in
from steelyard.suites.code.extraction.lexing import FENCE, dedented, statement_end
from steelyard.suites.code.extraction.syntax import parsed

_BLANK = re.compile(r"(?>(?:[ \t]*+(?:#[^\n]*+)?\n)*)([ \t]*+)")
_MAY_BE_CODE = re.compile(
    rf"(?:{'|'.join(keyword.kwlist)}|match)\b|[@(\[\"']|[rbfu]{{1,2}}[\"']"
    r"|[^\W\d]\w*+(?:[ \t]*+(?:[(\[]|[-+*/%|&^<>]{0,2}=)|\.\w|[,:][^\n=]{1,200}+=)"
)
_DEFINITION = re.compile(r"(?>(?:@[^\n]*+\n\s*+){0,20})(?:(?:async )?def|class)[ \t]+(\w+)")
_HEADER = re.compile(r"(?:if|for|while|try|with)\b[^\n]*+\n[ \t]++(?!def |import |from |`)")
_HEADER_AND_ONE_LINE = re.compile(r"[^\n]*+(?<=\):)\n[^\n`]*+")
_CODE_IN_PROSE = re.compile(r"`{3,}|~{3,}|(?:(?<=[`:.!] )|(?<=[`:.!]))def \w+\(")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_REREADINGS = 4


@dataclass(eq=False)
class Piece:
    source: str
    """Without the indent of its first line."""
    nodes: list[ast.stmt]
    """Empty for prose, and for code that does not parse."""
    block: int
    """The number of fences before it."""
    start: int
    end: int
    indent: int = 0
    is_inline: bool = False
    """Whether it begins in the middle of a sentence."""

    @cached_property
    def names(self) -> Names:
        return names_in(self.nodes)

    @cached_property
    def defines(self) -> str | None:
        """The name of the function or class that it is, even if it does not parse."""
        if self.nodes:
            return self.nodes[0].name if isinstance(self.nodes[0], _DEFINITIONS) else None
        match = _DEFINITION.match(self.source)
        return match[1] if match else None

    @property
    def is_import(self) -> bool:
        return bool(self.nodes) and isinstance(self.nodes[0], ast.Import | ast.ImportFrom)


def pieces_of(text: str) -> Iterator[Piece]:
    position = block = 0
    # What does not parse is read again from its second line. The allowance keeps that linear.
    allowance = _REREADINGS * len(text) + 100_000
    is_inline = False
    while blank := _BLANK.match(text, position):
        start, indent = blank.end(), len(blank[1])
        if start == len(text) or text[start] == "#":
            return
        if fence := FENCE.match(text, start):
            position, block, is_inline = fence.end(), block + 1, False
            continue
        nodes, end = None, start
        if _MAY_BE_CODE.match(text, start):
            end = statement_end(text, start, indent)
            source = dedented(text[start:end], indent).rstrip()
            nodes = parsed(source)
        if not nodes:
            allowance -= end - start
            end = max(_unparsed_end(text, start, end, indent), end if allowance < 0 else start)
            source = dedented(text[start:end], indent).rstrip()
        yield Piece(source, nodes or [], block, start, end, indent, is_inline)
        position, is_inline = end, text.startswith("def ", end)


def statements_of(program: str) -> list[Piece]:
    """Of a whole program, by Python's own parser. `start` and `end` count lines."""
    lines = re.split(r"\r\n?|\n", program)
    pieces: list[Piece] = []
    for node in parsed(program) or ():
        start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        if not pieces or start >= pieces[-1].end:  # else it follows a semicolon
            pieces.append(Piece("", [], 0, start, start))
        pieces[-1].nodes.append(node)
        pieces[-1].end = node.end_lineno or node.lineno
    for piece in pieces:
        piece.source = "\n".join(lines[piece.start : piece.end])
    return pieces


def _broken_code_end(text: str, start: int, end: int, indent: int) -> int:
    """An open bracket or string may have run on into what follows."""
    if _HEADER_AND_ONE_LINE.fullmatch(text, start, end):
        return end
    header = _DEFINITION.match(text, start, end)
    outside = re.compile(rf"```|\n[ \t]{{0,{indent}}}[^\s)#]")
    after = outside.search(text, header.end() if header else start, end)
    return after.start() if after else end


def _unparsed_end(text: str, start: int, end: int, indent: int) -> int:
    """Broken code takes its indented lines with it. Prose ends with its line, or where code is."""
    if end > start and (_DEFINITION.match(text, start, end) or _HEADER.match(text, start, end)):
        return _broken_code_end(text, start, end, indent)
    # Looking a bounded way ahead keeps one long line with many fences linear.
    stop = text.find("\n", start, start + 2000)
    stop = min(start + 2000, len(text)) if stop < 0 else stop
    code = _CODE_IN_PROSE.search(text, start + 1, stop)
    return code.start() if code else stop
