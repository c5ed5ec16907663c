"""Builds programs, and verifies each at its benchmark's check size."""

import filecmp
import os
import shlex
import tempfile
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.jsonvalues import to_json
from steelyard.engine.machine_lock import machine_to
from steelyard.process.build_inputs import recalled, remember, watched
from steelyard.process.building import BuildFailed, Lacking, Recipe, build, lacking_library
from steelyard.process.launch import Command, Launcher, Measured
from steelyard.process.machine import usable_cores
from steelyard.process.outputs import editors_mark, first_difference
from steelyard.process.tracer import Inputs
from steelyard.store.files import replacing
from steelyard.store.home import Home
from steelyard.store.locks import locked
from steelyard.suites.programs.lineup import Entry, entries_of
from steelyard.suites.programs.manifest import REFERENCE, Manifest
from steelyard.suites.programs.reference_code import ReferenceCode
from steelyard.suites.programs.results import Status
from steelyard.suites.programs.suite import BUNDLED, Suite, open_suite


class Prepared(NamedTuple):
    entry: Entry
    status: Status
    reason: str | None = None
    """For a failure, it completes a sentence that starts with the program's name."""
    command: Command | None = None
    """Without its size."""
    digest: str = ""
    code: ReferenceCode | None = None

    @property
    def build_text(self) -> str | None:
        if (recipe := self.entry.recipe) is None:
            return None
        places = {"source": "{source}", "output": "{output}", "folder": "{folder}"}
        words = recipe.toolchain.words(
            recipe.toolchain.build or recipe.toolchain.run, places, recipe.flags
        )
        return " ".join(word if "{" in word else shlex.quote(word) for word in words)


class NoInput(Exception):
    """The message completes a sentence that starts with a program's name."""


class Workshop:
    """It serves one command, in which no file is expected to change."""

    def __init__(
        self,
        suite: Suite,
        home: Home,
        timeout_s: float,
        *,
        rebuild: bool = False,
        variants_only: bool = False,
    ) -> None:
        self._suite, self._home, self._timeout_s, self._rebuild = suite, home, timeout_s, rebuild
        self._first_entry = int(variants_only)
        self._launcher = Launcher()
        self._turn = threading.Lock()
        self._inputs: dict[tuple[str, int], Path] = {}

    def close(self) -> None:
        self._launcher.close()

    def prepare_all(self, wanted: Sequence[tuple[Manifest, Entry]]) -> list[Prepared]:
        # Its threads are daemons, so an interruption does not wait for a compiler.
        with machine_to(self._home, itself=False), ThreadPool(usable_cores()) as threads:
            return _without_clashes(threads.starmap(self.prepare, wanted, chunksize=1))

    def prepare(self, manifest: Manifest, entry: Entry) -> Prepared:
        if (recipe := entry.recipe) is None:
            reason = f"there is no toolchain named {entry.toolchain_name} (see --toolchains)"
            return Prepared(entry, "skipped", reason)
        try:
            # Users' builds may work beside their sources, and would take each other's files.
            with nullcontext() if recipe.toolchain.comes_ready else self._turn:
                built = build(recipe, self._home.builds, again=self._rebuild)
            command = recipe.command(recipe.toolchain.run, built.folder)
            checked = self.at_size(manifest, command, manifest.check.size)
            failure, read = self._check(manifest, recipe, checked, watch=entry.name == REFERENCE)
        except Lacking as lack:
            return Prepared(entry, "skipped", str(lack))
        except (BuildFailed, NoInput) as error:
            return Prepared(entry, "failed", str(error))
        code = ReferenceCode(recipe, built, read) if entry.name == REFERENCE else None
        return Prepared(entry, "failed" if failure else "ok", failure, command, built.digest, code)

    def at_size(self, manifest: Manifest, command: Command, size: int) -> Command:
        """Raises `NoInput` or `Lacking`. The size goes last, unless `{size}` gives it a place."""
        stdin = None
        if name := manifest.input_from:
            stdin = self._inputs.get((name, size)) or self._input(name, size)
            self._inputs[name, size] = stdin
        argument = "0" if stdin else str(size)
        words = [word.replace("{size}", argument) for word in command.arguments]
        arguments = [*words, argument] if words == list(command.arguments) else words
        return replace(command, arguments=arguments, stdin=str(stdin or os.devnull))

    def _check(
        self, manifest: Manifest, recipe: Recipe, command: Command, *, watch: bool
    ) -> tuple[str | None, Inputs | None]:
        """What is wrong, and what it read."""

        def measure(command: Command) -> Measured:
            return self._launcher.measure(command, self._timeout_s, got)

        with tempfile.TemporaryFile() as got, open(manifest.expected, "rb") as expected:
            run, read = watched(measure, command) if watch else (measure(command), None)
            if run.failure:
                if library := lacking_library(recipe, run.failure):
                    raise Lacking(library)
                return run.failure, None
            if not (difference := first_difference(got, expected, manifest.tolerance)):
                return None, read
            if mark := editors_mark(got, expected):
                difference += f"\n{manifest.expected} {mark}. It must hold the output as printed."
        return f"gave a wrong output at size {manifest.check.size:,}: {difference}", None

    def _input(self, name: str, size: int) -> Path:
        """The output of that benchmark, from this suite or else from the bundled one."""
        bundled = open_suite(None, self._home)
        writers = [(s, s.manifests[name]) for s in (self._suite, bundled) if name in s.manifests]
        if not writers or (writer := writers[0][1]).input_from:
            raise NoInput(f"has the `input` {name}-stdin, but no benchmark {name} takes a size")
        if size == writer.check.size:
            return writer.expected
        programs = [
            (manifest, entry)
            for suite, manifest in writers
            if filecmp.cmp(manifest.expected, writer.expected, shallow=False)
            for entry in entries_of(suite, manifest)[self._first_entry :]
        ]
        # Nothing verifies an input, so a toolchain under test writes it only as a last resort.
        programs.sort(
            key=lambda pair: (pair[0].folder.parent != BUNDLED) * (pair[1].name != REFERENCE)
        )
        tried = []
        for manifest, entry in programs:
            tried.append(prepared := self.prepare(manifest, entry))
            if prepared.status == "ok":
                return self._generated(manifest, prepared, size)
        if tried and all(each.status == "skipped" for each in tried):
            raise Lacking(f"its input needs {name}, and {tried[0].reason}")
        raise NoInput(f"has no input, as no program of {name} works")

    def _generated(self, writer: Manifest, program: Prepared, size: int) -> Path:
        assert program.command
        key = digest_json(program.digest, size)
        path, record = self._home.cache.folder / "inputs" / key, self._home.builds / f"{key}.json"
        with machine_to(self._home, itself=False), locked(path.with_suffix(".lock")):
            if not (path.exists() and recalled(record)):
                with replacing(path, durable=True) as file:
                    run, inputs = watched(
                        lambda command: self._launcher.measure(command, self._timeout_s, file),
                        self.at_size(writer, program.command, size),
                    )
                    if run.failure:
                        raise NoInput(f"has no input, as {writer.name} {run.failure}")
                remember(record, key, inputs)
        return path


def _without_clashes(everyone: list[Prepared]) -> list[Prepared]:
    """Different builds that are run by one command have overwritten each other."""
    commands = {
        number: to_json(each.command)
        for number, each in enumerate(everyone)
        if each.command and each.entry.recipe and each.entry.recipe.toolchain.build
    }
    builds: dict[str, set[str]] = {}
    for number, command in commands.items():
        builds.setdefault(command, set()).add(everyone[number].digest)
    clashing = {number for number, command in commands.items() if len(builds[command]) > 1}
    reason = (
        "cannot be told from another build, as both are run by one command. Have the toolchain "
        "build to {output} or {folder}, or name what it leaves as its `artifact`, and run that."
    )
    return [
        each._replace(status="failed", reason=reason) if number in clashing else each
        for number, each in enumerate(everyone)
    ]
