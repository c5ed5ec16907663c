"""Finds the user's own source files behind a module, without running them."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import InputError

_OWN_PACKAGE = Path(__file__).resolve().parents[1]


class Source(NamedTuple):
    module: str
    origin: str
    text: str
    is_package: bool = False
    is_captured: bool = False

    def parse(self) -> ast.Module:
        try:
            return ast.parse(self.text, self.origin)
        except SyntaxError as error:
            raise InputError(f"{self.origin}, line {error.lineno}: {error.msg}.") from None


@cache
def _installed_folders() -> tuple[Path, ...]:
    folders = {sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")}
    folders |= {*site.getsitepackages(), site.getusersitepackages()}
    return (_OWN_PACKAGE, *(Path(folder).resolve() for folder in folders))


def is_users(path: str) -> bool:
    """Whether a file is the user's own, not part of Python, Steelyard or an installed package."""
    resolved = Path(path).resolve()
    return "site-packages" not in resolved.parts and not any(
        resolved.is_relative_to(folder) for folder in _installed_folders()
    )


def users_source(module: str) -> Source | None:
    """None for a module that is installed, compiled or missing."""
    spec = _spec(module)
    if spec is None:
        return None
    folders = list(spec.submodule_search_locations or ())
    if spec.origin is None and folders and is_users(folders[0]):  # a folder without __init__.py
        return Source(module, os.path.join(folders[0], "__init__.py"), "", is_package=True)
    if not spec.origin or not spec.origin.endswith(".py") or not is_users(spec.origin):
        return None
    try:
        text = decode_source(Path(spec.origin).read_bytes())
    except OSError as error:
        raise InputError(f"{spec.origin} cannot be read: {error.strerror}.") from None
    return Source(module, os.path.abspath(spec.origin), text, bool(folders))


def imported_sources(entry: Source, statements: Iterable[ast.AST]) -> dict[str, Source]:
    """The user's files that these statements of `entry` import, directly or not."""
    found: dict[str, Source] = {}
    seen = {entry.module, "__main__"}
    waiting = list(_imported_modules(entry, statements))
    while waiting:
        module = waiting.pop()
        if module in seen:
            continue
        seen.add(module)
        if source := users_source(module):
            found[module] = source
            with suppress(InputError):  # it may be imported only on another Python
                waiting += _imported_modules(source, [source.parse()])
    return dict(sorted(found.items()))


def with_parents(module: str) -> Iterator[str]:
    parts = module.split(".")
    return (".".join(parts[:count]) for count in range(1, len(parts) + 1))


def _imported_modules(source: Source, statements: Iterable[ast.AST]) -> Iterator[str]:
    package = source.module if source.is_package else source.module.rpartition(".")[0]
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from with_parents(alias.name)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from with_parents(base)
                yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and _imports_by_name(node.func):
            name = node.args[0]
            if isinstance(name, ast.Constant) and isinstance(name.value, str):
                yield from with_parents(name.value)


def _imports_by_name(function: ast.expr) -> bool:
    name = getattr(function, "attr", None) or getattr(function, "id", None)
    return name in ("import_module", "__import__")


def _spec(module: str) -> ModuleSpec | None:
    loaded: ModuleSpec | None = getattr(sys.modules.get(module), "__spec__", None)
    if loaded or not module:
        return loaded
    parent = module.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent:
            return find_spec(module)
        # `find_spec` would import the parent.
        if (package := _spec(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(module, list(package.submodule_search_locations))
    return None
