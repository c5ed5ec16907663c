"""A suite: a folder of benchmarks, and the toolchains that go with it."""

import os
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.process.toolchains import Toolchains
from steelyard.store.home import Home
from steelyard.store.toolchain_files import read_toolchains
from steelyard.suites.programs.manifest import FILE_NAME, Manifest, read_manifest

BUNDLED = Path(__file__).with_name("benchmarks-game")

_CARGO_FOLDER, _CARGO_SETTINGS = ".cargo", ("config.toml", "config")
_NOT_SOURCES = ("target", "node_modules", "expected", "__pycache__", "dump")


class Selection(Struct, frozen=True, kw_only=True):
    """What a run was asked for. Results record it, so a gate knows what is absent on purpose."""

    names: Sequence[str] = ()
    variants: Sequence[str] = ()
    filter: str | None = None
    """Text, or a pattern with * and ?, to find in BENCHMARK/PROGRAM."""

    def has_benchmark(self, name: str) -> bool:
        return not self.names or name.lower() in map(str.lower, self.names)

    def has(self, benchmark: str, program: str) -> bool:
        program = program.lower()
        spellings = (f"-{name.lower()}" for name in self.variants)
        return (
            self.has_benchmark(benchmark)
            and (not self.variants or f"-{program}".endswith(tuple(spellings)))
            and fnmatchcase(f"{benchmark.lower()}/{program}", f"*{(self.filter or '').lower()}*")
        )


class Suite(Struct, frozen=True):
    folder: Path
    manifests: dict[str, Manifest]
    unreadable: dict[str, str]
    """What is wrong with a manifest, by its folder's name."""
    toolchains: Toolchains
    shared_files: list[Path]
    """Those outside its benchmarks, which any build may read."""

    @property
    def usual_mode(self) -> str:
        small = self.manifests and all("small" in each.sizes for each in self.manifests.values())
        return "small" if small else "quick"

    def check_names(self, selection: Selection) -> None:
        known = [*self.manifests, *self.unreadable]
        if unknown := [n for n in selection.names if n.lower() not in map(str.lower, known)]:
            raise InputError(
                f"There is no benchmark {listed(unknown)}. Choose from {listed(known, 20)}."
            )


def open_suite(folder: Path | None, home: Home, toolchain_files: Sequence[Path] = ()) -> Suite:
    """A bad manifest spoils only its own benchmark."""
    folder = Path(os.path.expanduser(folder)).absolute() if folder else BUNDLED
    paths = sorted(path for path in folder.glob("*/*") if path.name.lower() == FILE_NAME)
    if not paths:
        inside = " Give the folder above it." if (folder / FILE_NAME).exists() else ""
        raise InputError(f"{folder} holds no NAME/{FILE_NAME}, so it is no suite.{inside}")
    manifests: dict[str, Manifest] = {}
    unreadable = {}
    for path in paths:
        try:
            manifest = read_manifest(path)
            if manifests.setdefault(manifest.name, manifest) is not manifest:
                raise InputError(f"{path}: the `name` {manifest.name} is taken. Give another.")
        except InputError as error:
            unreadable[path.parent.name] = str(error)
    shared_files = list(files_in(folder, {each.folder for each in manifests.values()}))
    toolchains = read_toolchains(home, folder, toolchain_files)
    return Suite(folder, manifests, unreadable, toolchains, shared_files)


def files_to_send(folder: Path) -> list[str]:
    """All that a suite holds, but for hidden files and what builds leave."""
    everything = files_in(folder, skipped=set(_NOT_SOURCES) - {"expected"})
    return [str(path.relative_to(folder)) for path in everything if path.is_file()]


def files_in(
    folder: Path, without: Container[Path] = (), skipped: Container[str] = _NOT_SOURCES
) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if _CARGO_FOLDER in folders:  # it holds compilers' flags, and also credentials
            yield from filter(
                Path.is_file, (Path(parent, _CARGO_FOLDER, n) for n in _CARGO_SETTINGS)
            )
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and name not in skipped
            if Path(parent, name) not in without
        ]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
