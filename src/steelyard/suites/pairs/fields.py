"""Reads the fields of a manifest as people spell them."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import inspect

from steelyard.core.errors import InputError
from steelyard.store.documents import converted

Shape = TypeVar("Shape")

_ALIKE = 0.82


@cache
def folded_key(key: str) -> str:
    """`csharpFile`, `csharp_file` and `CSharp-File` are one key."""
    return re.sub(r"[\s_-]", "", key).lower()


def folded_keys(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {folded_key(key): value for key, value in fields.items()}


def fitted(path: Path, value: Any, shape: type[Shape], within: str = "") -> Shape:
    """A field that is null is as if left out. Unknown ones are ignored, but not a misspelt one."""
    kind: type = shape
    return converted(path, _respelled(path, value, _info(kind), within), shape, within)


def _respelled(path: Path, value: Any, shape: inspect.Type, place: str) -> Any:
    match shape, value:
        case inspect.UnionType(types=kinds), _:
            for kind in kinds:
                value = _respelled(path, value, kind, place)
        case inspect.LiteralType(), str():
            return value.strip().lower()
        case inspect.ListType(item_type=kind), list():
            return [_respelled(path, each, kind, f"{place}[{n}]") for n, each in enumerate(value)]
        case inspect.DictType(value_type=kind), dict():
            return {k: _respelled(path, each, kind, f"{place}.{k}") for k, each in value.items()}
        case inspect.StructType(cls=kind), dict():
            return _fields_of(path, value, kind, place)
    return value


def _fields_of(path: Path, given: dict[str, Any], kind: type, place: str) -> dict[str, Any]:
    known, found = _known(kind), {}
    for key, value in given.items():
        inner = f"{place}.{key}".lstrip(".")
        if field := known.get(folded_key(key)):
            if field.encode_name in found:
                raise InputError(f"{path}: the field `{inner}` is there twice. Remove one.")
            if value is not None or isinstance(field.type, inspect.AnyType):
                found[field.encode_name] = _respelled(path, value, field.type, inner)
        elif (meant := _meant(key, kind)) and meant not in folded_keys(given):
            raise InputError(
                f"{path}: the field `{inner}` is unknown. "
                f"Name it `{known[meant].encode_name}`, or remove it."
            )
    return found


@cache
def _info(shape: type) -> Any:
    return inspect.type_info(shape)


@cache
def _known(kind: type) -> dict[str, inspect.Field]:
    return {folded_key(field.encode_name): field for field in _info(kind).fields}


@cache
def _meant(key: str, kind: type) -> str | None:
    return next(iter(get_close_matches(folded_key(key), _known(kind), 1, _ALIKE)), None)
