"""Builds a source file with a toolchain, once for each content."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

from steelyard.core.digests import digest_json
from steelyard.core.wording import printable, shortened
from steelyard.process.build_inputs import (
    contents,
    files_named_in,
    installed_by_hand,
    modules_with,
    searched,
    searched_digest,
    tool_digest,
)
from steelyard.process.launch import Command, measure
from steelyard.process.machine import processor
from steelyard.process.toolchains import Template, Toolchain

BUILD_TIMEOUT_S = 1800.0

_PROGRAM = "program"
_KEPT_MESSAGE_CHARACTERS = 4000
_COMPILER_SETTINGS = re.compile(r"FLAGS$|^(CC|CXX|LD|CPATH|CLASSPATH)$|_PATH$|^(RUST|CARGO|JAVA)")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".lua", ".sh", ".jar")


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
    """All else that the build may read."""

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
    """Of the sources, the commands and the tools."""

    @property
    def program(self) -> Path:
        return self.folder / _PROGRAM


def build(
    recipe: Recipe, builds: Path, *, again: bool = False, known: dict[Path, str] | None = None
) -> Built:
    """Raises `Lacking` or `BuildFailed`.

    Builds that share `known` read a compiler's modules and a searched folder once.
    """
    toolchain = recipe.toolchain
    for template in toolchain.build, toolchain.run:
        program = (toolchain.words(template, {}) or ["{"])[0]
        if "{" not in program and not shutil.which(program):
            raise Lacking(f"{program} is not installed")
    if not recipe.source.is_file():
        raise BuildFailed(f"has no file {recipe.source}")
    digest = _digest(recipe, {} if known is None else known)
    folder = builds / digest
    if toolchain.build and (again or not folder.exists()):
        builds.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=builds, prefix=".") as temporary:
            (fresh := Path(temporary, "fresh")).mkdir()
            _compile(recipe, fresh)
            if again and folder.exists():
                folder.rename(Path(temporary, "stale"))
            if not folder.exists():  # else someone has just built the same
                with suppress(OSError):
                    fresh.rename(folder)
    return Built(folder, digest)


def output_of(command: Command, timeout_s: float) -> tuple[str, bool]:
    """What it prints on both streams, and whether it succeeded."""
    merged = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh", *command.arguments]
    with tempfile.TemporaryFile() as file:
        run = measure(Command(merged, command.environment, command.folder), timeout_s, file)
        file.seek(0)
        text = printable(file.read(1 << 20).decode(errors="replace").strip())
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
    words = toolchain.words(toolchain.version, {})
    return _version(tuple(words), tool_digest(words[0])) if words else None


@cache
def _version(words: tuple[str, ...], tool: str | None) -> str | None:
    text, worked = output_of(Command(words), 60)
    return text if worked else None


def _compile(recipe: Recipe, folder: Path) -> None:
    toolchain = recipe.toolchain
    message, worked = output_of(recipe.command(toolchain.build, folder), BUILD_TIMEOUT_S)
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
        shutil.copy(made[0], folder / _PROGRAM)
        shutil.rmtree(folder / "target", ignore_errors=True)


def _digest(recipe: Recipe, known: dict[Path, str]) -> str:
    toolchain = recipe.toolchain
    command = recipe.command(toolchain.build or toolchain.run, "{folder}")
    settings = {
        name: value for name, value in os.environ.items() if _COMPILER_SETTINGS.search(name)
    }
    named = [
        recipe.folder / word for word in command.arguments if os.path.isfile(recipe.folder / word)
    ]
    # A compiler that is a script imports its neighbours.
    scripts = [path for path in named if path.suffix in _SCRIPTS and path != recipe.source]
    for script in (each for each in scripts if each not in known):
        known[script] = digest_json(contents(modules_with(script)))
    patterns = (
        os.path.join(toolchain.here, os.path.expanduser(each)) for each in toolchain.depends
    )
    depended = (Path(path) for each in patterns for path in sorted(glob.glob(each, recursive=True)))
    sources = [recipe.source, *recipe.other_sources]
    files, folders = [*sources, *named, *depended], []
    if toolchain.build:
        places = searched(command.arguments[1:], {**settings, **command.environment}, recipe.folder)
        files += [*places, *files_named_in(sources)]
        folders = list(filter(Path.is_dir, places))
    for folder in (each for each in folders if each not in known):
        known[folder] = searched_digest(folder)
    read = (
        contents(dict.fromkeys(files)),
        [known[each] for each in (*scripts, *folders)],
        installed_by_hand() if toolchain.build else [],
    )
    tool = tool_digest(command.arguments[0]), version_of(toolchain), processor()
    return digest_json(
        command.arguments, command.environment, toolchain.artifact, settings, read, tool
    )
