"""Builds a source file with a toolchain, unless all that its last build read is unchanged."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import to_builtins

from steelyard.core.digests import digest_json
from steelyard.core.wording import printable, shortened
from steelyard.process.build_inputs import (
    are_unchanged,
    environment_digest,
    file_digest,
    recalled,
    remember,
    watched,
)
from steelyard.process.launch import Command, Measured, measure
from steelyard.process.machine import processor
from steelyard.process.toolchains import Template, Toolchain
from steelyard.process.tracer import Inputs, state_of

BUILD_TIMEOUT_S = 1800.0

_PROGRAM = "program"
_KEPT_MESSAGE_CHARACTERS = 4000
_VERSION_TIMEOUT_S = 60.0

# A worker lives on while its compiler is upgraded.
_versions: dict[str, tuple[str | None, Inputs | None]] = {}


class Lacking(Exception):
    """This machine lacks a tool or a library. The message names it."""


class BuildFailed(Exception):
    """The message holds the compiler's."""


class Recipe(NamedTuple):
    toolchain: Toolchain
    source: Path
    flags: Sequence[str]
    folder: Path
    """Where commands run."""
    other_sources: Sequence[Path] = ()
    """The program's other files."""

    def words(self, template: Template, built_in: Path | str, **more: str) -> list[str]:
        values = {
            "source": str(self.source),
            "name": self.source.stem,
            "folder": str(built_in),
            "output": os.path.join(built_in, _PROGRAM),
        }
        return self.toolchain.words(template, values | more, self.flags)

    def command(self, template: Template, built_in: Path | str, **more: str) -> Command:
        environment = {
            name: self.words([value], built_in)[0] if "{" in value else value
            for name, value in self.toolchain.environment.items()
        }
        return Command(self.words(template, built_in, **more), environment, str(self.folder))


class Built(NamedTuple):
    folder: Path
    digest: str
    """Of what the build made or else of the sources, and of the commands and the tools."""
    inputs: Inputs | None = None

    @property
    def program(self) -> Path:
        return self.folder / _PROGRAM


def build(recipe: Recipe, builds: Path, *, again: bool = False) -> Built:
    """Raises `Lacking` or `BuildFailed`. A new build leaves the last, which may be in use."""
    toolchain = recipe.toolchain
    for template in toolchain.build, toolchain.run:
        program = (toolchain.words(template, {}) or ["{"])[0]
        if "{" not in program and not shutil.which(program):
            raise Lacking(f"{program} is not installed")
    if not recipe.source.is_file():
        raise BuildFailed(f"has no file {recipe.source}")
    if not toolchain.build:
        identity = _interpreted(recipe)
        return Built(builds / identity, identity)
    description, environment = _description(recipe), environment_digest()
    record = builds / f"{description}.json"
    if not again and (last := recalled(record, environment)):
        built = Built(builds / last[0], *last)
        if built.digest == _digest_of(built.folder, description):
            return built
    digest, inputs = _built_anew(recipe, builds, description)
    remember(record, digest, inputs, environment)
    return Built(builds / digest, digest, inputs)


def output_of(command: Command, timeout_s: float) -> tuple[str, bool]:
    """What it prints on both streams, and whether it succeeded."""
    with tempfile.TemporaryFile() as printed:
        return _said(_run_merged(command, timeout_s, printed), printed)


def _run_merged(command: Command, timeout_s: float, printed: IO[bytes]) -> Measured:
    merged = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh", *command.arguments]
    return measure(Command(merged, command.environment, command.folder), timeout_s, printed)


def _said(run: Measured, printed: IO[bytes]) -> tuple[str, bool]:
    printed.seek(0)
    text = printable(printed.read(1 << 20).decode(errors="replace").strip())
    return text or run.failure or "", not run.failure


def lacking_library(recipe: Recipe, message: str) -> str | None:
    for pattern in recipe.toolchain.lacking:
        for name in re.findall(pattern, message):
            if not _is_own(name, [recipe.source, *recipe.other_sources]):
                return f"{name} is not installed"
    return None


def _is_own(name: str, sources: Sequence[Path]) -> bool:
    """A header in quotes is the program's own, and so is a module named like one of its files."""
    alike = (path.stem for path in sources if path.suffix == sources[0].suffix != ".c")
    if get_close_matches(name, list(alike), 1, 0.8):
        return True
    return any(f'include "{name}"'.encode() in path.read_bytes() for path in sources)


def version_of(toolchain: Toolchain) -> str | None:
    if not (words := toolchain.words(toolchain.version, {})):
        return None
    key = digest_json(words, environment_digest())
    version, inputs = _versions.get(key, (None, None))
    if not are_unchanged(inputs):
        with tempfile.TemporaryFile() as printed:
            run, inputs = watched(
                lambda each: _run_merged(each, _VERSION_TIMEOUT_S, printed), Command(words)
            )
            version = None if run.failure else _said(run, printed)[0]
        if run.failure:  # many tools have no such flag, and will have none until they change
            tool = shutil.which(words[0]) or words[0]
            inputs = [(tool, False, state_of(tool))]
        _versions[key] = version, inputs
    return version


def _description(recipe: Recipe) -> str:
    """The digest of what is known before a build."""
    toolchain = recipe.toolchain
    commands = [recipe.command(each, "{folder}") for each in (toolchain.build, toolchain.run)]
    patterns = (
        os.path.join(toolchain.here, os.path.expanduser(each)) for each in toolchain.depends
    )
    depended = (path for each in patterns for path in sorted(glob.glob(each, recursive=True)))
    return digest_json(
        to_builtins(commands),
        toolchain.artifact,
        file_digest(recipe.source),
        list(map(state_of, depended)),
        version_of(toolchain),
        processor(),
    )


def _interpreted(recipe: Recipe) -> str:
    """The digest of a program that has no build."""
    interpreter = shutil.which(recipe.toolchain.program) or ""
    named = (recipe.folder / word for word in recipe.words(recipe.toolchain.run, "{folder}"))
    files = recipe.source, *recipe.other_sources, interpreter, *named
    return digest_json(_description(recipe), [state_of(str(path)) for path in files])


def _digest_of(folder: Path, description: str) -> str | None:
    if not folder.is_dir():
        return None
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    made = [(str(path.relative_to(folder)), file_digest(path)) for path in files]
    return digest_json(description, made)


def _built_anew(recipe: Recipe, builds: Path, description: str) -> tuple[str, Inputs | None]:
    """The name of its folder, and what it read."""
    builds.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=builds, prefix=".") as temporary:
        inputs = _compile(recipe, fresh := Path(temporary, "fresh"))
        folder = builds / (digest := _digest_of(fresh, description) or "")
        if _digest_of(folder, description) not in (digest, None):  # it is damaged
            with suppress(FileNotFoundError):
                folder.rename(Path(temporary, "damaged"))
        with suppress(OSError):  # the same is there already
            fresh.rename(folder)
    return digest, inputs


def _compile(recipe: Recipe, folder: Path) -> Inputs | None:
    def in_an_empty_folder(command: Command) -> Measured:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return _run_merged(command, BUILD_TIMEOUT_S, printed)

    toolchain = recipe.toolchain
    with tempfile.TemporaryFile() as printed:
        command = recipe.command(toolchain.build, folder)
        run, inputs = watched(in_an_empty_folder, command, folder.parent)
        message, worked = _said(run, printed)
    if not worked:
        if library := lacking_library(recipe, message):
            raise Lacking(library)
        raise BuildFailed(f"did not build:\n{shortened(message, _KEPT_MESSAGE_CHARACTERS)}")
    if toolchain.artifact:
        pattern = os.path.join(
            recipe.folder, recipe.words([toolchain.artifact], glob.escape(str(folder)))[0]
        )
        made = [p for p in glob.glob(pattern) if os.path.isfile(p) and os.access(p, os.X_OK)]
        if len(made) != 1:
            raise BuildFailed(f"was built, but {len(made)} programs match {toolchain.artifact}")
        if inputs and not Path(made[0]).is_relative_to(folder):
            inputs.append((made[0], False, state_of(made[0])))
        shutil.copy(made[0], folder / _PROGRAM)
        shutil.rmtree(folder / "target", ignore_errors=True)
    return inputs
