"""Each chosen benchmark's programs, built and verified, and the commands to time."""

from contextlib import closing
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.process.building import Lacking
from steelyard.store.home import Home
from steelyard.suites.programs.against import OLD, Lineups, paired
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.manifest import FILE_NAME, REFERENCE, Manifest
from steelyard.suites.programs.preparing import NoInput, Prepared, Workshop
from steelyard.suites.programs.timing import Heat


class Field(NamedTuple):
    manifest: Manifest
    size: int
    programs: dict[str, Prepared]
    heat: Heat

    @property
    def stdin(self) -> str | None:
        """The file that all its programs read."""
        commands = self.heat.commands.values() if self.manifest.input_from else ()
        return next((command.stdin for command in commands), None)


class Fields(NamedTuple):
    fields: list[Field]
    invalid: dict[str, str]
    lost: dict[str, str]
    """Programs that only the old side of `--against` can run, with what became of them."""


def fields_for(choice: Choice, home: Home, mode: str, timeout_s: float) -> Fields:
    lineups, invalid = choice.lineups()
    if lineups and all(manifest.size_for(mode) is None for manifest, _ in lineups):
        modes = dict.fromkeys(mode for manifest, _ in lineups for mode in manifest.sizes)
        raise InputError(f"--mode is {mode!r}. Choose from {listed(['check', *modes])}.")
    for manifest, _ in lineups:
        if manifest.size_for(mode) is None:
            invalid[manifest.name] = f"{manifest.folder / FILE_NAME}: `sizes.{mode}` is missing."
    lineups = [pair for pair in lineups if pair[0].name not in invalid]
    lineups, lost = paired(lineups, choice, home) if choice.against else (lineups, {})
    with closing(Workshop(choice.suite, home, timeout_s, rebuild=choice.rebuild)) as workshop:
        return Fields(_fields(workshop, lineups, mode), invalid, lost)


def _fields(workshop: Workshop, lineups: Lineups, mode: str) -> list[Field]:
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
    return fields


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
