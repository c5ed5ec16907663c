"""Where a toolchain is installed: what a confined compiler or program must be able to read."""

import glob
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from steelyard.core.wording import shortened
from steelyard.process.building import Lacking, output_of
from steelyard.process.confined import Invocation
from steelyard.process.launch import Command
from steelyard.process.toolchains import Template, Toolchain

_SYSTEM_PATH = ("/usr/bin", "/bin")


class Whereabouts(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    locate: Template = []
    """A command, run outside the sandbox, in which `{program}` is the toolchain's own."""
    located: str = "(?P<root>.+)"
    """Matches what that prints. Its named groups are placeholders for `program` and `reads`."""
    program: str = "{program}"
    """The real program, behind any proxy or shim."""
    needs: list[str] = []
    """Other programs that it starts."""
    reads: list[str] = []
    """Patterns of other files and folders."""


class Installation(NamedTuple):
    toolchain: Toolchain
    programs: dict[str, str]
    """The real path of each, by the word that names it."""
    own: list[str]
    """Its programs, and the files and folders that its definition names."""
    libraries: list[str]

    def stamp(self) -> list[tuple[str, int, int]]:
        """It changes when a compiler in development does, though its version may not."""
        paths = (each for path in map(Path, self.own) for each in (path, *path.rglob("*")))
        files = filter(Path.is_file, paths)
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)

    def invocation(
        self, template: Template, values: Mapping[str, str], flags: Sequence[str] = ()
    ) -> Invocation:
        program, *rest = self.toolchain.words(template, values, flags)
        own = {
            name: self.toolchain.words(["", value], values)[1]
            for name, value in self.toolchain.environment.items()
        }
        folders = dict.fromkeys([*map(os.path.dirname, self.programs.values()), *_SYSTEM_PATH])
        environment = {"PATH": os.pathsep.join(folders), **own}
        return Invocation([self.programs.get(program, program), *rest], environment)


def find_installation(toolchain: Toolchain, where: Whereabouts) -> Installation:
    """Raises `Lacking`. A program's neighbours stay unreadable, as they may be the user's files."""
    templates = toolchain.version, toolchain.build, toolchain.run
    commands = [words for each in templates if (words := toolchain.words(each, {}))]
    names = [words[0] for words in commands if "{" not in words[0]]
    programs = {name: _found(name) for name in (*names, *where.needs)}
    values = {"program": programs[names[0]]} if names else {}
    if where.locate:
        values |= _located(toolchain, where, values)
    if names:
        programs[names[0]] = _found(toolchain.words([where.program], values)[0])
    real = [Path(path).resolve() for path in programs.values()]
    libraries = [
        path.parents[1] / folder
        for path in real
        for folder in ("lib", "lib64", "libexec")
        if path.parent.name == "bin"
    ]
    named = [word for words in commands for word in words[1:] if os.path.isabs(word)]
    patterns = toolchain.words(["", *where.reads, *toolchain.depends], values)[1:]
    matched = [
        path
        for pattern in patterns
        for path in glob.glob(
            os.path.join(toolchain.here, os.path.expanduser(pattern)), recursive=True
        )
    ]
    own = [*map(str, real), *filter(os.path.isfile, named), *matched]
    return Installation(
        toolchain, programs, own, [str(each) for each in libraries if each.is_dir()]
    )


def _found(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise Lacking(f"{name} is not installed")
    return os.path.abspath(path)


def _located(toolchain: Toolchain, where: Whereabouts, values: Mapping[str, str]) -> dict[str, str]:
    words = toolchain.words(where.locate, values)
    said, worked = output_of(Command(words, toolchain.environment), 60)
    # The last, as a proxy may have something to say first.
    if not worked or not (matches := list(re.finditer(where.located, said))):
        raise Lacking(f"{toolchain.name} is not fully installed: {shortened(said, 200)}")
    return matches[-1].groupdict("")
