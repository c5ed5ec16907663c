"""Finds the calls, imports and declarations in a program, as its profile's `[effects]` says."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.suites.pairs.parsing import Parsed, grammar_of, text_of
from steelyard.suites.pairs.tables import NEVER, Pattern

if TYPE_CHECKING:
    import tree_sitter


_MOST_REPARSINGS = 8


class CallSyntax(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    built_in: str | None = None
    """Which of our manifests describes its library."""
    query: str = ""
    """For a grammar. Its captures have the names that `patterns` give their groups."""
    unparsed: list[str] = []
    """Types of node that hold code as plain tokens. Each is parsed as a statement of its own."""
    patterns: list[Pattern] = []
    ignored: Pattern = NEVER
    """Comments and strings, in which `patterns` do not start."""
    argument: Pattern = NEVER
    """Captures each one, in the group `arguments`."""
    globals: str | None = None
    """The type that a function belongs to if the program neither defines nor imports it."""
    own_receivers: list[str] = []
    inferred: list[str] = []
    """Words that stand in the place of a type, and name none."""
    namespaces: list[str] = []
    """Those that are always open."""
    module_prefix: str = ""
    """It makes no difference to a module's name."""
    type_names: dict[str, str] = {}
    literals: dict[str, Pattern] = {}
    """By their type."""


class Mention(NamedTuple):
    at: int
    parts: dict[str, str]
    arguments: list[str] | None


def mentions_in(parsed: Parsed, syntax: CallSyntax) -> list[Mention]:
    """In the order of the text."""
    found = [*_by_query(parsed, syntax), *_by_patterns(parsed.text, syntax)]
    return sorted(found, key=lambda mention: mention.at)


def _by_patterns(text: str, syntax: CallSyntax) -> Iterator[Mention]:
    ignored = {at for found in syntax.ignored.regex.finditer(text) for at in range(*found.span())}
    for found in (found for each in syntax.patterns for found in each.regex.finditer(text)):
        if found.start() not in ignored:
            parts = {name: part for name, part in found.groupdict().items() if part is not None}
            listed = parts.pop("arguments", None)
            arguments = None if listed is None else syntax.argument.regex.findall(listed)
            yield Mention(found.start(), parts, arguments)


def _by_query(
    parsed: Parsed, syntax: CallSyntax, start: int = 0, level: int = 0
) -> Iterator[Mention]:
    if not (syntax.query and parsed.root and (grammar := parsed.language.syntax.grammar)):
        return
    from tree_sitter import QueryCursor

    for _, captures in QueryCursor(_query(grammar, syntax.query)).matches(parsed.root):
        nodes = {name: each[0] for name, each in captures.items() if each}
        listed = nodes.pop("arguments", None)
        if nodes:
            yield Mention(
                start + nodes.get("variable", next(iter(nodes.values()))).start_byte,
                {name: text_of(node) for name, node in nodes.items()},
                listed and [text_of(node) for node in listed.named_children if not node.is_extra],
            )
    for node in parsed.matching(syntax.unparsed) if level < _MOST_REPARSINGS else ():
        inner = Parsed(parsed.language, (node.text or b"").decode(errors="replace") + ";")
        if not inner.refusal:
            yield from _by_query(inner, syntax, start + node.start_byte, level + 1)


@cache
def _query(grammar: str, text: str) -> "tree_sitter.Query":
    import tree_sitter

    try:
        return tree_sitter.Query(grammar_of(grammar), text)
    except tree_sitter.QueryError as error:
        raise InputError(f"The `effects.query` for {grammar} is wrong ({error}). Fix it.") from None
