"""Builds and verifies without timing: the work behind `steelyard programs check`."""

from contextlib import closing
from typing import NamedTuple

from steelyard.store.home import Home
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.preparing import Prepared, Workshop


class Checked(NamedTuple):
    programs: dict[str, Prepared]
    """By BENCHMARK/PROGRAM. One that is blocked, and still fails, has that status."""
    working_again: list[str]
    """Those that are marked as blocked, but pass."""
    invalid: dict[str, str]

    @property
    def failed(self) -> bool:
        return any(each.status == "failed" for each in self.programs.values())


def check_programs(choice: Choice, home: Home, timeout_s: float, *, variants_only: bool) -> Checked:
    lineups, invalid = choice.lineups()
    wanted = [
        (manifest, entry)
        for manifest, entries in lineups
        for entry in entries
        if entry.name != REFERENCE or not variants_only
    ]
    workshop = Workshop(
        choice.suite, home, timeout_s, rebuild=choice.rebuild, variants_only=variants_only
    )
    with closing(workshop):
        everyone = workshop.prepare_all(wanted)
    programs, working_again = {}, []
    for (manifest, entry), prepared in zip(wanted, everyone, strict=True):
        label = f"{manifest.name}/{entry.name}"
        if entry.blocked_reason and prepared.status == "ok":
            working_again.append(label)
        elif entry.blocked_reason:
            prepared = prepared._replace(status="blocked", reason=entry.blocked_reason)
        programs[label] = prepared
    for manifest, entries in lineups:
        if manifest.blocked_reason and not manifest.variants:
            programs[manifest.name] = Prepared(entries[0], "blocked", manifest.blocked_reason)
    return Checked(programs, working_again, invalid)
