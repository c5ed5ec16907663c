"""Takes a reply's examples out of its program. One that raises would stop the program loading."""

import re
from bisect import bisect_left
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from steelyard.suites.pairs.parsing import Parsed, folded, leaves_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ASKING = {"input", "prompt"}
_RUN_ON_LOADING = ("statement", "lexical_declaration", "variable_declaration")
_DECLARING = {"for", "const", "let", "var"}


def without_examples(parsed: Parsed, function: str) -> str:
    """After the last definition, the first example ends the program."""
    if parsed.root is None or parsed.error or not parsed.defines(function):
        return parsed.text
    source = parsed.text.encode(errors="replace")
    examples = _Examples(parsed, function)
    statements = [node for node in parsed.root.named_children if not node.is_extra]
    defined_at = max(node.end_byte for node in examples.definitions)
    earlier = [node for node in statements if node.start_byte < defined_at]
    later = statements[len(earlier) :]
    if first := next(filter(examples.tries_the_function, later), None):
        source, statements = (
            source[: first.start_byte].rstrip(),
            earlier + later[: later.index(first)],
        )
    if spared := examples.among(statements):
        bounds = [0, *(at for node in spared for at in node.byte_range), len(source)]
        kept = (source[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
        shorter = Parsed(parsed.language, b"".join(kept).decode().strip())
        if not shorter.error:
            return shorter.text
    return source.decode()


class _Examples:
    def __init__(self, parsed: Parsed, function: str) -> None:
        self.definitions = parsed.matching(parsed.language.syntax.functions)
        self._function = folded(function)
        calls = {parsed.name_of(node): _called_in(node) for node in self.definitions}
        # A `main` or a test that calls the function makes an example too, as asking the user does.
        self._trying = {self._function, *(_ASKING - calls.keys())}
        self._trying |= {folded(name) for name, each in calls.items() if self._function in each}
        # A function that reads its own attributes may have been handed over to get them.
        holders = (re.findall(r"\b(\w++)\.", text_of(node)) for node in self.definitions)
        self._has_attributes = any(self._function in map(folded, each) for each in holders)
        # What is only ever called or looked into, as `print` and `console` are, is no variable.
        tokens = pairwise(leaves_of(parsed.root))
        named = {text_of(name) for name, following in tokens if following.type not in ("(", ".")}
        self._variables = named - calls.keys()

    def tries_the_function(self, statement: "Node") -> bool:
        is_handed_over = self._function in _handed_over_in(statement) and not self._has_attributes
        return is_handed_over or not self._trying.isdisjoint(_called_in(statement))

    def among(self, statements: "list[Node]") -> "list[Node]":
        """With those that go on to use their variables. None, if a function may read one."""
        starts = sorted(node.start_byte for node in self.definitions)
        needed = set().union(*map(self._outer_variables_of, self.definitions))
        examples = []
        known: set[str] = set()
        own: set[str] = set()
        for node in statements:
            defines = bisect_left(starts, node.start_byte) < bisect_left(starts, node.end_byte)
            if defines or not node.type.endswith(_RUN_ON_LOADING):
                continue
            variables = self._variables_in(node)
            if not (variables & own or self.tries_the_function(node)):
                known |= variables
            elif variables & needed:
                return []
            else:
                examples.append(node)
                own |= variables - known
        return examples

    def _variables_in(self, node: "Node | None") -> set[str]:
        names = (token for token in leaves_of(node) if token.type.endswith("identifier"))
        return self._variables.intersection(map(text_of, names))

    def _outer_variables_of(self, function: "Node") -> set[str]:
        tokens = list(pairwise(leaves_of(function)))
        assigned = {text_of(name) for name, following in tokens if following.type == "="}
        declared = {text_of(name) for before, name in tokens if before.type in _DECLARING}
        parameters = pairwise(leaves_of(function.child_by_field_name("parameters")))
        declared |= {text_of(name) for before, name in parameters if before.type in ("(", ",")}
        return self._variables_in(function) - assigned - declared


def _called_in(node: "Node") -> set[str]:
    """By its tokens, as `f(x)` in a string or a comment is no call."""
    tokens = pairwise(leaves_of(node))
    return {folded(text_of(name)) for name, following in tokens if following.type == "("}


def _handed_over_in(node: "Node") -> set[str]:
    """As by `check(f)` and `inputs.map(f)`, but not by `f = cache(f)`."""
    tokens = takewhile(lambda token: token.type != "=", leaves_of(node))
    return {folded(text_of(name)) for before, name in pairwise(tokens) if before.type == "("}
