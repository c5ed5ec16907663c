"""Each chosen benchmark's programs, built and verified, and the commands to time."""

import filecmp
import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.process.building import Lacking
from steelyard.process.launch import require_launcher
from steelyard.store.home import Home
from steelyard.suites.programs.lineup import Entry, Swap, entries_of, swap_from
from steelyard.suites.programs.manifest import FILE_NAME, REFERENCE, Manifest
from steelyard.suites.programs.preparing import NoInput, Prepared, Workshop
from steelyard.suites.programs.suite import Selection, Suite, open_suite
from steelyard.suites.programs.timing import Heat

OLD = " (old)"
"""Ends the name of a program as `--against` builds it."""


class Choice(Struct, frozen=True, kw_only=True):
    suite: Suite
    selection: Selection = field(default_factory=Selection)
    toolchain: str | None = None
    against: str | None = None
    rebuild: bool = False

    def lineups(self) -> tuple[list[tuple[Manifest, list[Entry]]], dict[str, str]]:
        """Each chosen benchmark with its reference and chosen variants, and the invalid ones."""
        suite, selection = self.suite, self.selection
        suite.check_names(selection)
        swap = swap_from("--toolchain", self.toolchain, suite) if self.toolchain else None
        invalid = {n: why for n, why in suite.unreadable.items() if selection.has_benchmark(n)}
        lineups = []
        for name, manifest in suite.manifests.items():
            try:
                entries = entries_of(suite, manifest) if selection.has_benchmark(name) else []
            except InputError as error:
                invalid[name], entries = str(error), []
            if any(selection.has(name, entry.name) for entry in entries):
                chosen = [e for e in entries if e.name == REFERENCE or selection.has(name, e.name)]
                lineups.append((manifest, chosen))
        if not lineups and not invalid:
            raise InputError(
                "No program matches --variant or --filter. `programs list` shows them."
            )
        if swap and lineups and not any(swap.fits(e) for _, entries in lineups for e in entries):
            raise InputError(f"No chosen program can be built with {self.toolchain}.")
        return [
            (m, list(map(swap.applied, each)) if swap else each) for m, each in lineups
        ], invalid


class Field(NamedTuple):
    manifest: Manifest
    size: int
    programs: dict[str, Prepared]
    heat: Heat


def fields_for(
    choice: Choice, home: Home, mode: str, timeout_s: float
) -> tuple[list[Field], dict[str, str]]:
    require_launcher()
    lineups, invalid = choice.lineups()
    if lineups and all(manifest.size_for(mode) is None for manifest, _ in lineups):
        modes = dict.fromkeys(mode for manifest, _ in lineups for mode in manifest.sizes)
        raise InputError(f"--mode is {mode!r}. Choose from {listed(['check', *modes])}.")
    for manifest, _ in lineups:
        if manifest.size_for(mode) is None:
            invalid[manifest.name] = f"{manifest.folder / FILE_NAME}: `sizes.{mode}` is missing."
    lineups = [pair for pair in lineups if pair[0].name not in invalid]
    if choice.against:
        lineups = _paired(lineups, choice, home)
    workshop = Workshop(choice.suite, home, timeout_s, rebuild=choice.rebuild)
    wanted = [
        (manifest, entry)
        for manifest, entries in lineups
        for entry in entries
        if not (manifest.blocked_reason or entry.blocked_reason)
    ]
    keys = ((manifest.name, entry.name) for manifest, entry in wanted)
    ready = dict(zip(keys, workshop.prepare_all(wanted), strict=True))
    fields = []
    for manifest, entries in lineups:
        programs = {
            each.name: ready.get((manifest.name, each.name))
            or Prepared(each, "blocked", each.blocked_reason)
            for each in entries
            if not manifest.blocked_reason
        }
        fields.append(_field(workshop, manifest, manifest.size_for(mode) or 0, programs))
    return fields, invalid


def _field(
    workshop: Workshop, manifest: Manifest, size: int, programs: dict[str, Prepared]
) -> Field:
    commands = {}
    for name, each in programs.items():
        if each.status == "ok" and each.command:
            try:
                commands[name] = workshop.at_size(manifest, each.command, size)
            except (Lacking, NoInput) as error:
                lacking = isinstance(error, Lacking)
                programs[name] = each._replace(
                    status="skipped" if lacking else "failed", reason=str(error)
                )
    compared = [name.removesuffix(OLD) for name in programs if name.endswith(OLD)]
    pairs = [(name + OLD, name) for name in compared if {name, name + OLD} <= commands.keys()]
    standard = None
    if compared and REFERENCE not in compared and REFERENCE in commands:
        standard = REFERENCE, commands.pop(REFERENCE)
    if compared:
        commands = {name: commands[name] for pair in pairs for name in pair}
    return Field(manifest, size, programs, Heat(commands=commands, pairs=pairs, standard=standard))


def _paired(
    lineups: list[tuple[Manifest, list[Entry]]], choice: Choice, home: Home
) -> list[tuple[Manifest, list[Entry]]]:
    """Only the programs that have an old counterpart, each followed by it."""
    assert choice.against
    folder = Path(os.path.expanduser(choice.against))
    is_suite = folder.is_dir() and not choice.suite.toolchains.get(choice.against)
    other = (
        open_suite(folder, home)
        if is_suite
        else swap_from("--against", choice.against, choice.suite)
    )
    paired = []
    for manifest, entries in lineups:
        olds = _counterparts(manifest, entries, other, choice)
        kept = [entry for entry in entries if entry.name in olds or entry.name == REFERENCE]
        if olds:
            paired.append((manifest, [*kept, *(e._replace(name=n + OLD) for n, e in olds.items())]))
    if lineups and not paired:
        raise InputError(f"No chosen program has a counterpart in {choice.against} (--against).")
    return paired


def _counterparts(
    manifest: Manifest, entries: list[Entry], other: Suite | Swap, choice: Choice
) -> dict[str, Entry]:
    chosen = [
        e for e in entries if choice.selection.has(manifest.name, e.name) and not e.blocked_reason
    ]
    if isinstance(other, Swap):
        return {entry.name: other.applied(entry) for entry in chosen if other.fits(entry)}
    if manifest.name not in other.manifests:
        return {}
    # Toolchains that the other folder does not define for itself are the same on both sides.
    other.toolchains.by_name = choice.suite.toolchains.by_name | other.toolchains.defined_in(
        other.folder
    )
    theirs = {entry.name: entry for entry in entries_of(other, other.manifests[manifest.name])}
    olds = {entry.name: theirs[entry.name] for entry in chosen if entry.name in theirs}
    sources = [
        each.folder / each.reference.file for each in (manifest, other.manifests[manifest.name])
    ]
    if all(map(Path.is_file, sources)) and filecmp.cmp(sources[0], sources[1], shallow=False):
        olds.pop(REFERENCE, None)  # it only says what is right
    return olds
