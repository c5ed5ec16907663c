"""What can be told of a value in this process without running any of its code."""

import gc
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import PurePath
from types import BuiltinFunctionType, CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from steelyard.engine.sources import is_users

_PLAIN = (str, bytes, int, float, complex, range, type(None))
# A logger does change, but not so as to change an answer.
_FIXED = (*_PLAIN, re.Pattern, PurePath, Enum, logging.Logger)
_CODE = (ModuleType, type, FunctionType, BuiltinFunctionType, CodeType, FrameType)

_is_users_file = cache(is_users)


def is_fixed(value: Any) -> bool:
    """Whether it cannot be changed in place."""
    kind = type(value)
    return issubclass(kind, _FIXED) or (kind in (tuple, frozenset) and all(map(is_fixed, value)))


def holds_only_fixed(value: Any) -> bool:
    """Whether it is a plain collection, so that taking things out of it gives no hold on it."""
    if type(value) is dict:
        return all(map(is_fixed, value.values()))
    return type(value) in (list, tuple, set, frozenset) and all(map(is_fixed, value))


def is_ours(value: Any) -> bool:
    if type(value) is ModuleType:
        module = value.__name__
    else:
        module = (value if issubclass(type(value), type | FunctionType) else type(value)).__module__
    return str(module).partition(".")[0] == "steelyard"


def is_users_namespace(namespace: dict[str, Any]) -> bool:
    if path := namespace.get("__file__"):
        return _is_users_file(path)
    return namespace is vars(sys.modules["__main__"])


def users_classes(kind: type) -> list[type]:
    """Among it and its bases."""
    modules = {base: sys.modules.get(base.__module__) for base in kind.__mro__}
    return [base for base in modules if is_users_namespace(getattr(modules[base], "__dict__", {}))]


def cells_of(function: FunctionType) -> dict[str, CellType]:
    """Those of its closure that have been assigned."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            cell.cell_contents  # noqa: B018
            found[name] = cell
    return found


def ids_within(values: Iterable[Any]) -> Iterator[int]:
    """Of these and of all the changeable data that they hold. Code is not looked into."""
    seen: set[int] = set()
    level = list(values)
    while level:
        kinds = {kind for kind in set(map(type, level)) if _is_data(kind)}
        fresh = {id(each): each for each in level if type(each) in kinds and id(each) not in seen}
        seen.update(fresh)
        yield from fresh
        level = gc.get_referents(*fresh.values())


def _is_data(kind: type) -> bool:
    return not (issubclass(kind, _FIXED + _CODE) or is_ours(kind))
