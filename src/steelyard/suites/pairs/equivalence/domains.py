"""The JSON values that a declared type can take."""

import struct
from typing import Any, Literal, NamedTuple

from steelyard.suites.pairs.equivalence.interface import Interface

_Kind = Literal["unknown", "integer", "float", "text", "character", "boolean", "list", "map"]

_EXAMPLES: dict[_Kind, list[Any]] = {
    "integer": [0, 1, 2, 3, 7, 10, 12, -1, -4],
    "float": [0.0, 1.0, 2.5, 0.25, 10.0, -1.5],
    "text": ["", "a", "abc", "Hello, World", "level", "12 to 34", " two  words "],
    "character": ["a", "Z", "0", " ", ",", "e"],
    "boolean": [False, True],
}
_LARGEST_SINGLE = 3e38
_DEEPEST_TYPE = 8


class Domain(NamedTuple):
    kind: _Kind = "unknown"
    bits: int | None = None
    """Of a float, or of a whole number apart from its sign."""
    signed: bool = True
    item: "Domain | None" = None
    optional: bool = False

    def admits(self, value: Any) -> bool:
        if self.kind == "unknown":
            return True
        match value:
            case None:
                return self.optional
            case bool():
                return self.kind == "boolean"
            case int() if self.kind == "integer":
                fits = self.bits is None or value.bit_length() <= self.bits
                lowest = self.bits is not None and value == -(1 << self.bits)
                return (fits or lowest) and (self.signed or value >= 0)
            case int() | float():
                return self.kind == "float" and (self.bits != 32 or _is_single(value))
            case str():
                return self.kind == "text" or (self.kind == "character" and len(value) == 1)
            case list():
                return self.kind == "list" and self._admits_all(value)
            case _:
                return self.kind == "map" and self._admits_all(list(value.values()))

    def _admits_all(self, items: list[Any]) -> bool:
        return self.item is None or all(map(self.item.admits, items))

    @property
    def examples(self) -> list[Any]:
        """There are none for a type that is not declared, or that JSON lacks."""
        found = _EXAMPLES.get(self.kind, [])
        if self.item and (items := self.item.examples):
            found = [[], items[1:2], items[1:4], items[:5][::-1], [*items[:3], *items[1:]]]
            if self.kind == "map":
                found = [dict(zip("abcdefg", each, strict=False)) for each in found]
        return [*found, None] if found and self.optional else found


def domain_of(declared: str, interface: Interface, depth: int = 0) -> Domain:
    name = interface.ignored.regex.sub("", declared).strip()
    if width := interface.integers.get(name):
        signed = width[0] != "u"
        return Domain("integer", None if width == "any" else int(width[1:]) - signed, signed)
    if name in interface.floats:
        return Domain("float", interface.floats[name])
    plain: dict[_Kind, list[str]] = {
        "text": interface.texts,
        "character": interface.characters,
        "boolean": interface.booleans,
    }
    if kind := next((kind for kind, names in plain.items() if name in names), None):
        return Domain(kind)
    for patterns in (
        (interface.optional, interface.lists, interface.maps) if depth < _DEEPEST_TYPE else ()
    ):
        if inner := next(filter(None, (each.captured(name) for each in patterns)), None):
            item = domain_of(inner, interface, depth + 1)
            if patterns is interface.optional:
                return item._replace(optional=True)
            return Domain("list" if patterns is interface.lists else "map", item=item)
    return Domain()


def is_exact(value: Any, bits: int | None) -> bool:
    """Whether every whole number in it fits in that many bits."""
    match value:
        case int():
            return bits is None or value.bit_length() <= bits
        case list():
            return all(is_exact(item, bits) for item in value)
        case dict():
            return all(is_exact(item, bits) for item in value.values())
        case _:
            return True


def _is_single(value: float) -> bool:
    return abs(value) < _LARGEST_SINGLE and struct.unpack("f", struct.pack("f", value)) == (value,)
