"""In a worker: imports published programs from their stored source."""

import linecache
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from steelyard.engine.plan import SourceFile, StoredProgram
from steelyard.store.artifacts import Artifacts


class Namespace:
    """Modules that can be imported side by side. Two versions of one file cannot."""

    def __init__(self) -> None:
        self.files: dict[str, SourceFile] = {}
        self.parked: dict[str, ModuleType] = {}

    def admits(self, files: dict[str, SourceFile]) -> bool:
        return all(self.files.get(name, file) == file for name, file in files.items())


class StoredSources(MetaPathFinder, Loader):
    """Serves users' modules from the store, whatever has become of their files."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._active = Namespace()
        self._namespaces = [self._active]
        sys.meta_path.insert(0, self)

    def load(self, program: StoredProgram) -> tuple[Callable[..., Any], Namespace]:
        """The function, and the namespace to `activate` before each call."""
        admitting = (each for each in self._namespaces if each.admits(program.files))
        namespace = next(admitting, None)
        if namespace is None:
            self._namespaces.append(namespace := Namespace())
        namespace.files |= program.files
        self.activate(namespace)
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

    def exec_module(self, module: ModuleType) -> None:
        file = self._active.files[module.__name__]
        text = self._artifacts.get(file.digest).decode()
        # Tracebacks must quote the source that ran, not the file as it is now.
        linecache.cache[file.origin] = (len(text), None, text.splitlines(True), file.origin)
        exec(compile(text, file.origin, "exec", dont_inherit=True), module.__dict__)
