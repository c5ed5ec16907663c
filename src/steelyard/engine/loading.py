"""In a worker: imports published programs from their stored source."""

import __future__

import ast
import io
import linecache
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from steelyard.engine.deferring import deferrable
from steelyard.engine.plan import SourceFile, StoredProgram

ORIGIN_MARK = re.compile(r"^# Captured from (.*), line (\d+)\n", re.MULTILINE)


class Namespace:
    """Modules that can be imported side by side. Two versions of one file cannot."""

    def __init__(self) -> None:
        self.files: dict[str, SourceFile] = {}
        self.parked: dict[str, ModuleType] = {}

    def admits(self, files: dict[str, SourceFile]) -> bool:
        return all(self.files.get(name, file) == file for name, file in files.items())


class StoredSources(MetaPathFinder, Loader):
    """Serves users' modules by their digests, whatever has become of their files."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._active = Namespace()
        self._namespaces = [self._active]
        self._lines: dict[str, list[str]] = {}
        sys.meta_path.insert(0, self)

    def load(self, program: StoredProgram) -> tuple[Callable[..., Any], Namespace]:
        """The function, and the namespace to `activate` before each call."""
        admitting = (each for each in self._namespaces if each.admits(program.files))
        namespace = next(admitting, None)
        if namespace is None:
            self._namespaces.append(namespace := Namespace())
        namespace.files |= program.files
        self.activate(namespace)
        if entry := program.files.get(program.module.partition(".")[0]):
            # For what it imports by a computed name, which could not be stored.
            folder = os.path.dirname(entry.origin)
            sys.path.append(os.path.dirname(folder) if entry.is_package else folder)
        return getattr(import_module(program.module), program.attribute), namespace

    def activate(self, namespace: Namespace) -> None:
        if namespace is not self._active:
            names = self._active.files.keys() & sys.modules.keys()
            self._active.parked = {name: sys.modules.pop(name) for name in names}
            sys.modules.update(namespace.parked)
            self._active = namespace

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (file := self._active.files.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=file.origin)
        spec.has_location = True
        if file.is_package:
            spec.submodule_search_locations = [os.path.dirname(file.origin)]
        return spec

    def _star_imported(self, module: ModuleType) -> bool:
        star = re.compile(
            rf"\b{re.escape(module.__name__.rpartition('.')[2])}\s+import\s+\*".encode()
        )
        return any(star.search(self._read(f.digest)) for f in self._active.files.values())

    def exec_module(self, module: ModuleType) -> None:
        file = self._active.files[module.__name__]
        text = self._read(file.digest).decode()
        flags = 0
        for filename, line, part in _parts(text, file):
            # Tracebacks must quote the source that ran, not the file as it is now.
            lines = self._lines.setdefault(filename, []) if file.is_captured else []
            lines += ["\n"] * (line - 1 - len(lines))
            lines[line - 1 : line - 1 + part.count("\n")] = io.StringIO(part).readlines()
            linecache.cache[filename] = (len(part), None, lines, filename)
            tree = ast.parse("\n" * (line - 1) + part, filename)
            deferred = [] if file.is_captured or self._star_imported(module) else deferrable(tree)
            tree.body = [each for each in tree.body if each not in deferred]
            code = compile(tree, filename, "exec", flags, dont_inherit=True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, module.__dict__)
            if deferred:
                rest = compile(ast.Module(deferred, []), filename, "exec", flags, dont_inherit=True)
                _run_on_demand(module, rest)


def _run_on_demand(module: ModuleType, rest: CodeType) -> None:
    """In case another module asks for what was left out."""

    def missing(name: str) -> Any:
        if name in rest.co_names and vars(module).pop("__getattr__", None):
            exec(rest, vars(module))
            return getattr(module, name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = missing


def _parts(text: str, file: SourceFile) -> list[tuple[str, int, str]]:
    """The text, with the file and line that each part of it came from."""
    if not file.is_captured:
        return [(file.origin, 1, text)]
    pieces = ORIGIN_MARK.split(text)[1:]
    return list(zip(pieces[::3], map(int, pieces[1::3]), pieces[2::3], strict=True))
