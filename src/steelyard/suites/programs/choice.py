"""What a command was asked to work on."""

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.suites.programs.lineup import Entry, entries_of, swap_from
from steelyard.suites.programs.manifest import REFERENCE, Manifest
from steelyard.suites.programs.suite import Selection, Suite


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
