"""The programs of a benchmark, and the toolchain that each is to be built with."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.process.building import Recipe
from steelyard.process.toolchains import Toolchain, Toolchains, split
from steelyard.suites.programs.manifest import FILE_NAME, REFERENCE, Build, Manifest, Source
from steelyard.suites.programs.suite import Suite, files_in

_HEADERS = (".h", ".hpp", ".inc")


class Entry(NamedTuple):
    name: str
    threads: int
    recipe: Recipe | None
    """None if it has no toolchain."""
    toolchain_name: str
    blocked_reason: str | None = None


class Swap(NamedTuple):
    """A toolchain to use in place of a program's own, as `--toolchain` and `--against` name one."""

    toolchain: Toolchain

    def fits(self, entry: Entry) -> bool:
        if entry.recipe is None or entry.recipe.toolchain.name == "":  # a command of its own
            return False
        if self.toolchain.name == entry.recipe.toolchain.name:
            return True
        if self.toolchain.extensions:
            return entry.recipe.source.suffix.lower() in self.toolchain.extensions
        return entry.name != REFERENCE

    def applied(self, entry: Entry) -> Entry:
        if entry.recipe is None or not self.fits(entry):
            return entry
        return entry._replace(recipe=entry.recipe._replace(toolchain=self.toolchain))


def swap_from(flag: str, text: str, suite: Suite) -> Swap:
    """A toolchain's name, NAME=PROGRAM or a program, and then any flags."""
    try:
        head, *flags = shlex.split(text)
    except ValueError:
        raise InputError(f"{flag} is {text!r}. Give a toolchain, such as 'gcc -O3'.") from None
    name, _, program = head.partition("=")
    toolchain = suite.toolchains.get(name)
    if toolchain is None and not program:
        program, toolchain = head, _owner_of(head, suite)
    found = program and shutil.which(os.path.expanduser(program))
    if toolchain is None or (program and not found):
        raise InputError(
            f"{flag} is {text!r}. Give a toolchain ({listed(list(suite.toolchains.by_name), 20)}), "
            "or NAME=PROGRAM for another build of one, where that program exists."
        )
    toolchain = toolchain.with_program(os.path.abspath(found)) if found else toolchain
    return Swap(replace(toolchain, flags=[*split(toolchain.flags), *flags]))


def _owner_of(program: str, suite: Suite) -> Toolchain | None:
    """`python3.13` is Python's. Any other belongs to the suite's only toolchain, if it has one."""
    name, everyone = os.path.basename(program), suite.toolchains.by_name.values()
    if alike := [each for each in everyone if name.startswith(each.name)]:
        return max(alike, key=lambda each: len(each.name))
    used = {v.toolchain for manifest in suite.manifests.values() for v in manifest.variants}
    return suite.toolchains.get(used.pop() or "") if len(used) == 1 else None


def entries_of(suite: Suite, manifest: Manifest) -> list[Entry]:
    """The reference comes first."""
    reference, toolchains = manifest.reference, suite.toolchains
    own = _own_toolchain(reference.build, toolchains, manifest.folder) if reference.build else None
    entries = {REFERENCE: _entry(suite, manifest, reference, own)._replace(name=REFERENCE)}
    for variant in manifest.variants:
        entry = _entry(suite, manifest, variant, None)
        name = f"{entry.toolchain_name}-{variant.variant}"
        if name in entries:
            raise InputError(f"{manifest.folder / FILE_NAME}: the `variant` {name} is there twice.")
        blocked_reason = manifest.blocked_reason or variant.blocked_reason
        entries[name] = entry._replace(name=name, blocked_reason=blocked_reason)
    return list(entries.values())


def _entry(suite: Suite, manifest: Manifest, source: Source, own: Toolchain | None) -> Entry:
    toolchains = suite.toolchains
    named = (
        toolchains.get(source.toolchain) if source.toolchain else toolchains.for_file(source.file)
    )
    name = (source.toolchain or "").strip().lower() or (
        named.name if named else Path(source.file).suffix.lstrip(".")
    )
    if (toolchain := own or named) is None:
        return Entry("", source.threads, None, name)
    path = manifest.folder / source.file
    others = sorted(_other_sources(suite, manifest, path))
    recipe = Recipe(toolchain, path, split(source.flags), manifest.folder, others)
    return Entry("", source.threads, recipe, name)


def _own_toolchain(build: Build, toolchains: Toolchains, folder: Path) -> Toolchain:
    command, is_cargo = split(build.command), build.kind.lower() == "cargo"
    environment = {"CARGO_TARGET_DIR": "{folder}/target"} if is_cargo else {}
    if build.rustflags:
        environment["RUSTFLAGS"] = " ".join(split(build.rustflags))
    return Toolchain(
        build=[*command, "{flags}"],
        version=[command[0], "--version"],
        environment=environment,
        artifact=f"{{folder}}/target/release/{Path(build.binary or '*').name}"
        if is_cargo
        else None,
        lacking=[pattern for each in toolchains.by_name.values() for pattern in each.lacking],
        here=str(folder),
    )


def _other_sources(suite: Suite, manifest: Manifest, source: Path) -> Iterator[Path]:
    """All that lies with the source, and the suite's headers and modules outside its benchmarks."""
    if source.parent != manifest.folder:
        yield from files_in(source.parent)
    alike = (source.suffix, *_HEADERS)
    nearby = (*files_in(manifest.folder), *suite.shared_files)
    yield from (path for path in nearby if path.suffix in alike)
