"""What can be told of a value in this process without running any of its code.

A lazy proxy answers `isinstance` and `getattr` by loading what it stands for, so neither is used.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from steelyard.engine.sources import is_users

_is_users_file = cache(is_users)


def is_a(value: Any, kinds: Any) -> bool:
    return issubclass(type(value), kinds)


def is_proxy(value: Any) -> bool:
    return any("__class__" in vars(base) for base in type(value).__mro__[:-1])


def attributes_of(value: Any) -> Any:
    """Its own `__dict__`, or an empty one."""
    if is_a(value, type):
        return vars(value)
    getters = [vars(base)["__dict__"] for base in type(value).__mro__ if "__dict__" in vars(base)]
    is_stored = getters and is_a(getters[0], GetSetDescriptorType | MemberDescriptorType)
    return getters[0].__get__(value) if is_stored else {}


def is_ours(value: Any) -> bool:
    module = (value if is_a(value, type | FunctionType) else type(value)).__module__
    return str(module).partition(".")[0] == "steelyard"


def is_users_namespace(namespace: dict[str, Any]) -> bool:
    if type(path := namespace.get("__file__")) is str:
        return _is_users_file(path)
    return namespace is vars(sys.modules["__main__"])


def is_users_module(name: str) -> bool:
    """One that has been imported. It may be a folder without `__init__.py`."""
    namespace = attributes_of(sys.modules.get(name))
    is_a_folder = "__path__" in namespace and not namespace.get("__file__")
    return is_a_folder or is_users_namespace(namespace)


def users_namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    """The script and each of the user's modules, in the order that their imports ended."""
    for name, module in list(sys.modules.items()):
        if is_a(module, ModuleType) and is_users_namespace(namespace := attributes_of(module)):
            yield name, namespace


def cells_of(function: FunctionType) -> dict[str, CellType]:
    """Those of its closure that have been assigned."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            cell.cell_contents  # noqa: B018
            found[name] = cell
    return found
