"""Parses a program as its language's profile says, and counts its structure."""

import re
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from steelyard.core.errors import InputError
from steelyard.suites.pairs.language import Language

if TYPE_CHECKING:
    from tree_sitter import Node, Parser


class Structure(NamedTuple):
    functions: list[str]
    """Their names."""
    loops: int
    branches: int


class Parsed:
    def __init__(self, language: Language, text: str) -> None:
        self.language, self.text = language, text

    @cached_property
    def root(self) -> "Node | None":
        """None for a language without a grammar."""
        grammar = self.language.syntax.grammar
        return (
            _parser(grammar).parse(self.text.encode(errors="replace")).root_node
            if grammar
            else None
        )

    @cached_property
    def nodes(self) -> "dict[str, list[Node]]":
        """By type, in the order of the text."""
        found: dict[str, list[Node]] = {}
        for node in _walk(self.root) if self.root else ():
            found.setdefault(node.type, []).append(node)
        return found

    def matching(self, kinds: list[str]) -> "list[Node]":
        """The named nodes of these types, each of which may be PARENT/TYPE."""
        return [
            node
            for parent, _, kind in (each.rpartition("/") for each in kinds)
            for node in self.nodes.get(kind, ())
            if node.is_named and (not parent or (node.parent and node.parent.type == parent))
        ]

    @cached_property
    def error(self) -> str | None:
        """Why it does not parse, if it does not."""
        syntax = self.language.syntax
        if syntax.must_match and not re.search(syntax.must_match, self.text):
            return f"nothing in it matches {syntax.must_match}"
        if syntax.strict_parser:
            return _strict_error(syntax.strict_parser, self.text)
        if self.root and self.root.has_error:
            broken = (node for node in _walk(self.root) if node.is_error or node.is_missing)
            return f"a syntax error on line {next(broken, self.root).start_point.row + 1}"
        for node in self.matching(syntax.one_line):
            if node.start_point.row != node.end_point.row:
                return f"a line break in a {node.type} on line {node.start_point.row + 1}"
        return None

    @cached_property
    def structure(self) -> Structure:
        syntax = self.language.syntax
        if self.root is None:
            heads, loops, branches = (
                [found for pattern in patterns for found in re.finditer(pattern, self.text)]
                for patterns in (syntax.functions, syntax.loops, syntax.branches)
            )
            return Structure(
                [head[head.lastindex or 0] for head in heads], len(loops), len(branches)
            )
        functions = sorted(self.matching(syntax.functions), key=lambda node: node.start_byte)
        counts = (len(self.matching(kinds)) for kinds in (syntax.loops, syntax.branches))
        return Structure(list(map(name_of, functions)), *counts)


def name_of(function: "Node") -> str:
    """One without a name of its own has that of the variable that holds it."""
    for node in function, function.parent:
        if node and (name := node.child_by_field_name("name")) and name.text:
            return name.text.decode()
    return ""


def text_of(node: "Node") -> str:
    """On one line."""
    return " ".join((node.text or b"").decode(errors="replace").split())


def _walk(root: "Node") -> "Iterator[Node]":
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def _strict_error(parser: str, text: str) -> str | None:
    module, _, function = parser.partition(":")
    try:
        parse = getattr(import_module(module), function)
    except (ImportError, AttributeError):
        raise InputError(f"The parser {parser} is not installed. Install it.") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text)
    except Exception as error:
        line = getattr(error, "lineno", None)
        return f"a syntax error on line {line}" if line else f"{type(error).__name__}: {error}"
    return None


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter

    try:
        return tree_sitter.Parser(tree_sitter.Language(import_module(grammar).language()))
    except (ImportError, AttributeError):
        raise InputError(f"The grammar {grammar} is not installed. Install it.") from None
