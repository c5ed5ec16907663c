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
    from tree_sitter import Language as Grammar
    from tree_sitter import Node, Parser


MAX_LEVELS = 1000
"""Of a syntax tree."""


class Structure(NamedTuple):
    functions: list[str]
    """Their names."""
    loops: int
    branches: int


class _Tree(NamedTuple):
    nodes: "dict[str, list[Node]]"
    parents: "dict[int, Node]"
    too_deep: "list[Node]"
    """The walk ends at the first."""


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
    def _tree(self) -> _Tree:
        tree = _Tree({}, {}, [])
        waiting = [(self.root, 0)] if self.root else []
        while waiting:
            node, level = waiting.pop()
            tree.nodes.setdefault(node.type, []).append(node)
            if level >= MAX_LEVELS:
                tree.too_deep.append(node)
                break
            for child in reversed(node.children):
                tree.parents[child.id] = node
                waiting.append((child, level + 1))
        return tree

    @property
    def nodes(self) -> "dict[str, list[Node]]":
        """By type, in the order of the text."""
        return self._tree.nodes

    def parent_of(self, node: "Node") -> "Node | None":
        """Tree-sitter's own `parent` searches down from the root each time."""
        return self._tree.parents.get(node.id)

    def matching(self, kinds: list[str]) -> "list[Node]":
        """The named nodes of these types, each of which may be PARENT/TYPE."""
        return [
            node
            for parent, _, kind in (each.rpartition("/") for each in kinds)
            for node in self.nodes.get(kind, ())
            if node.is_named
            and (not parent or ((up := self.parent_of(node)) and up.type == parent))
        ]

    def name_of(self, function: "Node") -> str:
        """One without a name of its own has that of the variable that holds it."""
        for node in function, self.parent_of(function):
            if node and (name := node.child_by_field_name("name")) and name.text:
                return name.text.decode()
        return ""

    @property
    def refusal(self) -> str | None:
        """Why it is not looked into, though it may be a right program."""
        for node in self._tree.too_deep:
            line = node.start_point.row + 1
            return f"line {line} is nested over the limit of {MAX_LEVELS:,} levels of syntax"
        return None

    @cached_property
    def error(self) -> str | None:
        """Why it does not parse, if it does not."""
        syntax = self.language.syntax
        if self.refusal:
            return self.refusal
        if syntax.must_match and not re.search(syntax.must_match, self.text):
            return f"nothing in it matches {syntax.must_match}"
        if syntax.strict_parser:
            return _strict_error(syntax.strict_parser, self.text)
        if self.root and self.root.has_error:
            nodes = (node for each in self.nodes.values() for node in each)
            rows = (node.start_point.row for node in nodes if node.is_error or node.is_missing)
            return f"a syntax error on line {min(rows, default=0) + 1}"
        for node in self.matching(syntax.one_line):
            if node.start_point.row != node.end_point.row:
                return f"a line break in a {node.type} on line {node.start_point.row + 1}"
        return None

    def defines(self, function: str) -> bool:
        return folded(function) in self._folded_names

    @cached_property
    def _folded_names(self) -> set[str]:
        return set(map(folded, self.structure.functions))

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
        return Structure(list(map(self.name_of, functions)), *counts)


def folded(name: str) -> str:
    """One name serves every language, whatever its custom of letter case and underscores."""
    return name.replace("_", "").lower()


def text_of(node: "Node") -> str:
    """On one line."""
    return " ".join((node.text or b"").decode(errors="replace").split())


def leaves_of(node: "Node | None") -> "Iterator[Node]":
    """In the order of the text."""
    waiting = [node] if node else []
    while waiting:
        node = waiting.pop()
        waiting += reversed(node.children)
        if not node.child_count:
            yield node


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
def grammar_of(module: str) -> "Grammar":
    import tree_sitter

    try:
        return tree_sitter.Language(import_module(module).language())
    except (ImportError, AttributeError):
        raise InputError(f"The grammar {module} is not installed. Install it.") from None


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter

    return tree_sitter.Parser(grammar_of(grammar))
