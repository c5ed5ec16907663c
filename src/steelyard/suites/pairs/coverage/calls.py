"""A program's external calls, with as much of their types as syntax tells."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from steelyard.core.wording import shortened
from steelyard.suites.pairs.coverage.mentions import CallSyntax, Mention, mentions_in
from steelyard.suites.pairs.parsing import Parsed

CONSTRUCTOR = ".ctor"

_TYPE = re.compile(r"(?:&\s*(?:mut )?)?([\w.]+?)\.?(?:[<\[](.+)[>\]])?\??")
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\([^()]*\)")
_LONGEST_RECEIVER = 60


class Call(NamedTuple):
    receiver: str
    """Its type or, where that cannot be told, its text."""
    member: str
    candidates: tuple[str, ...] = ()
    """The full names that the type may have. There are none if it cannot be told."""
    arguments: tuple[str | None, ...] | None = None
    """Their types."""


def external_calls(parsed: Parsed, syntax: CallSyntax) -> Iterator[Call]:
    mentions = mentions_in(parsed, syntax)
    names = _Names(mentions, syntax, set(parsed.structure.functions))
    return filter(None, map(names.call_in, mentions))


class _Names:
    """What the names in a program stand for."""

    def __init__(self, mentions: list[Mention], syntax: CallSyntax, functions: set[str]) -> None:
        self._syntax, self._functions = syntax, functions
        self._own_types: set[str] = set()
        self._namespaces = list(syntax.namespaces)
        self._imported = dict(syntax.type_names)
        declared: dict[str, dict[int, str | None]] = {}
        for at, parts, _ in mentions:
            if "own" in parts:
                self._own_types.add(parts["own"])
            elif "namespace" in parts:
                self._namespaces.insert(0, parts["namespace"])
            elif "alias" in parts and "module" in parts:
                path = filter(None, (parts["module"], parts.get("item")))
                module = ".".join(path).removeprefix(syntax.module_prefix)
                self._imported[parts["alias"]] = module.replace("::", ".")
            elif "variable" in parts:
                places = declared.setdefault(parts["variable"], {})
                written = None if parts.get("type") in syntax.inferred else parts.get("type")
                places[at] = places.get(at) or written or self._literal(parts.get("value", ""))
        self._variables = {
            name: (list(places), list(places.values()))
            for name, places in declared.items()
            if name not in self._imported or name in syntax.type_names
        }

    def call_in(self, mention: Mention) -> Call | None:
        at, parts, written = mention
        arguments = None if written is None else tuple(self._argument(each, at) for each in written)
        if "new" in parts:
            return self._on_type(parts["new"], CONSTRUCTOR, arguments)
        if "function" in parts:
            return self._bare(parts["function"])
        if "receiver" not in parts or "member" not in parts:
            return None
        receiver, member = parts["receiver"], parts["member"].partition("<")[0]
        if receiver in self._syntax.own_receivers:
            return None
        if type_name := self._type_of(receiver, at):
            return self._on_type(type_name, member, arguments)
        return None if member in self._functions else _untyped(receiver, member)

    def _bare(self, name: str) -> Call | None:
        if name in self._functions or name in self._own_types or name in self._variables:
            return None
        module, _, member = self._imported.get(name, name).rpartition(".")
        module = module or self._syntax.globals or ""
        return Call(module, member, (module,)) if module else None

    def _type_of(self, expression: str, at: int) -> str | None:
        """Of a literal, a variable or a field of its own. Any other plain name is itself a type."""
        head, _, rest = expression.partition(".")
        is_field = head in self._syntax.own_receivers
        if (name := rest if is_field else expression) in self._variables:
            # Scopes are not followed: the nearest declaration above counts, or else the first.
            places, types = self._variables[name]
            return types[max(bisect_right(places, at) - 1, 0)]
        if literal := self._literal(expression):
            return literal
        is_plain = _TYPE.fullmatch(expression.replace("::", ".")) and "[" not in expression
        return expression if is_plain and not is_field and head not in self._variables else None

    def _literal(self, text: str) -> str | None:
        return next((k for k, each in self._syntax.literals.items() if each.is_all_of(text)), None)

    def _argument(self, text: str, at: int) -> str | None:
        text = text.strip()
        name = self._type_of(text, at) if text in self._variables else self._literal(text)
        return name and self._syntax.type_names.get(name, name.partition("<")[0])

    def _on_type(
        self, written: str, member: str, arguments: tuple[str | None, ...] | None
    ) -> Call | None:
        if not (found := _TYPE.fullmatch(written.replace("::", "."))):
            return _untyped(written, member)
        head, dot, rest = found[1].partition(".")
        if head in self._own_types:
            is_own = not dot or rest in self._own_types or member in self._functions
            return None if is_own else _untyped(written, member)
        name = self._imported.get(head, head) + dot + rest
        spaces = [] if head in self._imported else self._namespaces
        names = [*(f"{space}.{name}" for space in spaces), name]
        generic = [f"{each}`{_count(found[2])}" for each in names] if found[2] else []
        return Call(name, member, (*generic, *names), arguments)


def _untyped(receiver: str, member: str) -> Call:
    return Call(shortened(receiver, _LONGEST_RECEIVER), member)


def _count(type_arguments: str) -> int:
    while (outer := _BRACKETED.sub("", type_arguments)) != type_arguments:
        type_arguments = outer
    return type_arguments.count(",") + 1
