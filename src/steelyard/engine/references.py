"""Finds what a user names: `FILE.py:NAME`, or something published as `NAME@VERSION`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import msgspec

from steelyard.core.benchmark import Benchmark
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.jsonvalues import from_json
from steelyard.core.versions import Kind, Version
from steelyard.core.wording import listed
from steelyard.engine.calling import users_traceback
from steelyard.engine.plan import StoredBenchmark, StoredDataset, StoredProgram
from steelyard.engine.publish import store_benchmark, store_program
from steelyard.engine.sources import is_users
from steelyard.engine.venue import Venue

Part = TypeVar("Part", StoredBenchmark, StoredDataset, StoredProgram)


def published(venue: Venue, kind: Kind, reference: str, part: type[Part]) -> tuple[Part, Version]:
    found = venue.published(kind, reference)
    if (manifest := from_json(found.manifest)) is None:
        raise InputError(f"{found.version} is a file of samples, not a program that can be run.")
    return msgspec.convert(manifest, part), found.version


class References(ExitStack):
    """A file stays imported until another is named, so naming it twice runs it once."""

    def __init__(self, venue: Venue) -> None:
        super().__init__()
        self._venue, self._artifacts = venue, venue.home.artifacts
        self._current: tuple[Path, ModuleType] | None = None

    def benchmark(self, given: Benchmark | str) -> StoredBenchmark:
        if isinstance(given, str):
            if not names_a_file(given):
                return published(self._venue, "benchmark", given, StoredBenchmark)[0]
            given = self._find(given, "benchmark")[0]
        if not isinstance(given, Benchmark):
            raise InputError(f"The benchmark must be a Benchmark, not a {type(given).__name__}.")
        return store_benchmark(given, self._artifacts)

    def candidate(self, given: Any) -> tuple[StoredProgram, Version | None]:
        """With its version, if it was named by that."""
        found_at = None
        if isinstance(given, str):
            if not names_a_file(given):
                return published(self._venue, "candidate", given, StoredProgram)
            given, found_at = self._find(given, "candidate")
        return store_program(given, self._artifacts, whole=True, found_at=found_at), None

    def _find(self, reference: str, role: str) -> tuple[Any, tuple[str, str]]:
        file, colon, name = reference.rpartition(":")
        path = Path(os.path.expanduser(file if colon else name)).resolve()
        if not path.is_file():
            raise InputError(f"There is no file {file if colon else name}. Check the path.")
        if not self._current or self._current[0] != path:
            self.close()
            self._current = (path, self.enter_context(_imported(path)))
            self.callback(setattr, self, "_current", None)
        module = self._current[1]
        if colon and hasattr(module, name):
            return getattr(module, name), (module.__name__, name)
        choices = [
            key
            for key, value in vars(module).items()
            if (
                isinstance(value, Benchmark)
                if role == "benchmark"
                else _is_own_function(value, module)
            )
        ]
        problem = f"has no {name}" if colon else f"needs the {role}'s name after a colon"
        raise InputError(f"{path.name} {problem}. It has {listed(choices) or f'no {role}'}.")


def names_a_file(reference: str) -> bool:
    return ".py:" in reference or reference.endswith(".py")


def _is_own_function(value: Any, module: ModuleType) -> bool:
    return (
        callable(value)
        and not isinstance(value, type)
        and getattr(value, "__module__", None) == module.__name__
    )


@contextmanager
def _imported(path: Path) -> Iterator[ModuleType]:
    """Its modules are forgotten afterwards: another folder may have some of the same names."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    before = set(sys.modules)
    path_before = sys.path[:]
    sys.path[:] = [str(root), *path_before, os.getcwd()]
    try:
        try:
            with redirect_stdout(sys.stderr):
                module = _import(path, parts)
        except SteelyardError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{path} could not be imported:\n{users_traceback(error)}") from None
        yield module
    finally:
        for name in sys.modules.keys() - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            place = spec and (
                spec.origin or next(iter(spec.submodule_search_locations or ()), None)
            )
            if place and os.path.isabs(place) and not place.endswith(".so") and is_users(place):
                del sys.modules[name]
        sys.path[:] = path_before


def _import(path: Path, parts: list[str]) -> ModuleType:
    if len(parts) > 1 or path.stem == "__init__":
        return import_module(".".join(parts))
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:  # as numbers.py would be
        name += "_"
    spec = spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    # From the text, not from bytecode: that is trusted after an edit in the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module
