"""What a side offers to a caller, as far as its text tells."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from steelyard.suites.pairs.equivalence.domains import Domain, domain_of
from steelyard.suites.pairs.equivalence.interface import interface_of
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.parsing import Parsed, folded, leaves_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

MAIN = "main"


class Signature(NamedTuple):
    name: str
    parameters: list[Domain]
    required: int
    """How many of them a call must give."""
    is_entry: bool
    """Nothing else in the program uses it, so it is there for a caller."""


class Outline(Parsed):
    def __init__(self, language: Language, text: str, *, main_is_run: bool = True) -> None:
        """A main that is not run is a demonstration, and what only it uses is an entry point."""
        super().__init__(language, text)
        self.interface = interface_of(language)
        self.title = language.title
        self.has_main = self.interface.main.is_in(text)
        self.has_bare_call = self.interface.call.is_in(text)
        self._demonstrates = self.has_main and not main_is_run

    @cached_property
    def signatures(self) -> dict[str, list[Signature]]:
        """By folded name. Left out are `main`, and what the language itself calls."""
        found: dict[str, list[Signature]] = {}
        for name, parameters, is_used in self._in_tree() if self.root else self._in_text():
            is_main = self.has_main and folded(name) == MAIN
            if name and not is_main and not self.interface.implicit.is_all_of(name):
                types = (self.interface.parameter.captured(each.strip()) for each in parameters)
                domains = [domain_of(each or "", self.interface) for each in types]
                omissible = list(takewhile(self.interface.default.is_in, reversed(parameters)))
                signature = Signature(name, domains, len(domains) - len(omissible), not is_used)
                found.setdefault(folded(name), []).append(signature)
        return found

    @cached_property
    def entries(self) -> dict[str, str]:
        """The names of its entry points, by folded name."""
        named = self.signatures.items()
        return {key: each[0].name for key, each in named if any(s.is_entry for s in each)}

    def shares_a_name(self, function: str) -> bool:
        """Whether it mentions what another function does, but for functions and parameters."""
        if len(self.signatures) < 2 or not self.root:
            return len(self.signatures) > 1
        own: set[str] = set()
        others: set[str] = set()
        for node in self.matching(self.language.syntax.functions):
            mentioned = _identifiers(node) - _identifiers(node.child_by_field_name("parameters"))
            (own if folded(self.name_of(node)) == folded(function) else others).update(mentioned)
        return any(not self.defines(name) for name in own & others)

    def _in_tree(self) -> Iterator[tuple[str, list[str], bool]]:
        functions = self.matching(self.language.syntax.functions)
        functions.sort(key=lambda node: node.start_byte)
        names = {node.id: self.name_of(node) for node in functions}
        used = set(self._uses(names))
        for node in functions:
            if node.type not in self.interface.constructors:
                listed = node.child_by_field_name("parameters")
                nodes = listed.named_children if listed else [node.child_by_field_name("parameter")]
                parameters = [text_of(each) for each in nodes if each and not each.is_extra]
                if parameters and self.interface.receiver.is_all_of(parameters[0]):
                    del parameters[0]
                yield names[node.id], parameters, names[node.id] in used

    def _uses(self, functions: dict[int, str]) -> Iterator[str]:
        """Names that another function mentions or the top level calls. An export is no use."""
        names = set(functions.values())
        waiting: list[tuple[Node, tuple[str, ...]]] = [(self.root, ())] if self.root else []
        while waiting:
            parent, around = waiting.pop()
            if parent.id in functions and functions[parent.id] not in around:
                around = (*around, functions[parent.id])
            is_shown = self._demonstrates and (not around or MAIN in map(folded, around))
            for node in parent.named_children:
                waiting.append((node, around))
                if is_shown or not node.type.endswith("identifier"):
                    continue
                if (name := text_of(node)) in names and (
                    around != (name,) if around else parent.child_by_field_name("function") == node
                ):
                    yield name

    def _in_text(self) -> Iterator[tuple[str, list[str], bool]]:
        patterns = self.language.syntax.functions
        heads = [found for pattern in patterns for found in re.finditer(pattern, self.text)]
        heads.sort(key=re.Match.start)
        names = [head[head.lastindex or 0] for head in heads]
        ends = [*(head.start() for head in heads), len(self.text)][1:]
        bodies = [self.text[head.end() : end] for head, end in zip(heads, ends, strict=True)]
        used = {
            word
            for name, body in zip(names, bodies, strict=True)
            if not (self._demonstrates and folded(name) == MAIN)
            for word in re.findall(r"\w+", body)
            if word != name
        }
        for name, body in zip(names, bodies, strict=True):
            found = self.interface.parameters.regex.match(body)
            listed = found[found.lastindex or 0] if found else ""
            # A comma inside brackets is part of a type.
            parameters = re.split(r",(?![^<\[]*[>\]])", listed) if listed.strip() else []
            yield name, parameters, name in used


def _identifiers(node: "Node | None") -> set[str]:
    return {text_of(leaf) for leaf in leaves_of(node) if leaf.type.endswith("identifier")}
