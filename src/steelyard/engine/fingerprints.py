"""Digests a live value, so that two processes can tell whether they hold the same."""

import copyreg
import hashlib
import io
import logging
import marshal
import os
import re
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import _lru_cache_wrapper, cached_property
from inspect import getattr_static
from itertools import chain
from pickle import PickleBuffer
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from steelyard.engine.live_values import attributes_of, cells_of, is_a, is_proxy, is_users_module

_PLAIN = frozenset({str, bytes, bytearray, int, float, complex, bool, type(None)})
_WITHOUT_REFERENCES = 2  # a version of marshal's format
# What locks, streams and the like hold says nothing of what a program will answer.
_PLUMBING = re.compile(
    r"_?(abc|asyncio|contextvars|io|pytest|socket|ssl|thread|threading|weakref|weakrefset"
    r"|ipykernel|select|selectors)\b|_queue"
)


@dataclass(frozen=True)
class Fingerprint:
    structure: str
    arrays: str
    outline: str
    """The structure without what packages keep to themselves, such as a client's connections."""
    is_partial: bool = field(compare=False)
    """Whether it holds something that cannot be looked into, such as a database."""


def fingerprint(value: Any) -> Fingerprint:
    """A function counts by its name here: its closure is compared variable by variable."""
    root = _name_of(value) if type(value) is FunctionType else value
    whole = _Reader(root, is_outline=False)
    outline = _Reader(root, is_outline=True) if whole.has_plumbing else whole
    return Fingerprint(
        whole.structure.hexdigest(),
        whole.arrays.hexdigest(),
        outline.structure.hexdigest(),
        whole.is_partial,
    )


class _Reader:
    """Takes all the values of one type and depth at once, which is quick on a long table."""

    def __init__(self, root: Any, *, is_outline: bool) -> None:
        self.structure, self.arrays = hashlib.sha256(), hashlib.sha256()
        self.is_partial = self.has_plumbing = False
        self._is_outline = is_outline
        self._seen: dict[int, Any] = {}
        level = [root]
        while level:
            level = self._read(level)

    def _read(self, values: list[Any]) -> list[Any]:
        """Gives what they hold."""
        kinds = list(map(type, values))
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        self._note([list(map(_name_of, numbers)), list(map(numbers.get, kinds))])
        groups: dict[type, list[Any]] = {kind: [] for kind in numbers}
        for kind, value in zip(kinds, values, strict=True):
            groups[kind].append(value)
        return [each for kind, group in groups.items() for each in self._group(kind, group)]

    def _note(self, plain: list[Any]) -> None:
        self.structure.update(marshal.dumps(plain, _WITHOUT_REFERENCES))

    def _group(self, kind: type, values: list[Any]) -> Iterable[Any]:
        if kind in _PLAIN:
            self._note(values)
            return ()
        if kind is not tuple:  # Python shares equal tuples as it likes
            unseen = {id(each): each for each in values if id(each) not in self._seen}
            self._seen |= unseen
            values = list(unseen.values())
        if kind not in (list, tuple, dict):
            return map(self._parts, values)
        self._note(list(map(len, values)))
        return chain(*values, *(map(dict.values, values) if kind is dict else ()))

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if _is_plumbing(kind):
            self.has_plumbing = True
            return None
        if is_a(value, type):
            return _name_of(value)
        if is_a(value, ModuleType):
            return attributes_of(value).get("__name__")
        if kind is FunctionType:
            cells = cells_of(value).values()
            return _name_of(value), value.__defaults__, [cell.cell_contents for cell in cells]
        if kind is _lru_cache_wrapper:  # what it has returned may have been changed since
            self.is_partial |= bool(value.cache_info().currsize)
            return getattr(value, "__qualname__", None)
        if self._is_outline and (public := _public_attributes(value)) is not None:
            return public
        if not is_proxy(value):
            with suppress(Exception):
                return self._contents(value)
        self.is_partial |= not attributes_of(value)
        return attributes_of(value)

    def _contents(self, value: Any) -> Any:
        kind = type(value)
        if kind is PickleBuffer:
            return self.arrays.update(value.raw())
        if kind in (set, frozenset):
            is_plain = _PLAIN.issuperset(map(type, value))
            return sorted(value, key=repr if is_plain else _order)
        if kind is MappingProxyType:
            return dict(value)
        if kind.__name__ == "memmap" and value.filename and value.mode != "c":
            return os.fspath(value.filename), value.offset, value.shape  # it may not fit in memory
        if (torch := sys.modules.get("torch")) and is_a(value, torch.Tensor):
            # Its own way to be copied names its address.
            flat = value.detach().cpu().contiguous().reshape(-1)
            self.arrays.update(flat.view(torch.uint8).numpy())
            return str(value.dtype), str(value.device), tuple(value.shape)
        reducer = copyreg.dispatch_table.get(kind)
        parts: Any = reducer(value) if reducer else value.__reduce_ex__(5)
        if isinstance(parts, str):
            return parts
        return *parts[:3], *(list(each or ()) for each in parts[3:5])


def _is_plumbing(kind: type) -> bool:
    if issubclass(kind, io.StringIO | io.BytesIO):
        return False
    is_plumbing = issubclass(kind, logging.Logger | threading.local)
    return is_plumbing or bool(_PLUMBING.match(str(kind.__module__)))


def _public_attributes(value: Any) -> dict[str, Any] | None:
    """Only of an object of an installed package, and not those that it makes on first use."""
    kind, attributes = type(value), attributes_of(value)
    if not attributes or is_users_module(kind.__module__) or issubclass(kind, dict | list):
        return None
    return {
        name: each
        for name, each in attributes.items()
        if not (name.startswith("_") or is_a(getattr_static(kind, name, None), cached_property))
    }


def _order(member: Any) -> str:
    """Of a set's members. One that is hashed by its address may well lead back to the set."""
    if getattr_static(type(member), "__hash__") is not vars(object)["__hash__"]:
        return fingerprint(member).structure
    return _name_of(member if is_a(member, type | FunctionType) else type(member))


def _name_of(code: Any) -> str:
    if type(code) is not FunctionType:
        return f"{code.__module__}.{code.__qualname__}"
    line = code.__code__.co_firstlineno if code.__code__.co_name == "<lambda>" else ""
    return f"{code.__globals__.get('__name__')}.{code.__code__.co_qualname}{line}"
