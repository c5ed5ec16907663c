"""Finds each program's old counterpart, for `--against`."""

import os
import re
from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.lineup import Entry, entries_of, swap_from
from steelyard.suites.programs.manifest import REFERENCE, Manifest
from steelyard.suites.programs.suite import open_suite

OLD = " (old)"
"""Ends the name of a program as `--against` builds it."""

Lineups = list[tuple[Manifest, list[Entry]]]
Olds = dict[tuple[str, str], Entry]
"""By benchmark and program."""


def other_suite(choice: Choice) -> Path | None:
    """Its folder, if that is what `--against` names."""
    if not choice.against or choice.suite.toolchains.get(choice.against):
        return None
    folder = Path(os.path.abspath(os.path.expanduser(choice.against)))
    return folder if folder.is_dir() else None


def paired(lineups: Lineups, choice: Choice, home: Home) -> tuple[Lineups, dict[str, str]]:
    """The programs that have a counterpart, with it. And what became of the other old ones."""
    assert choice.against
    folder = other_suite(choice)
    olds = _in_suite(folder, choice, home) if folder else _swapped(lineups, choice)
    olds = {
        k: old for k, old in olds.items() if choice.selection.has(*k) and not old.blocked_reason
    }
    if lineups and not olds:
        raise InputError(f"No chosen program has a counterpart in {choice.against} (--against).")
    kept, lost = [], {f"{benchmark}/{name}": "vanished" for benchmark, name in olds}
    for manifest, entries in lineups:
        both = []
        for entry in (each for each in entries if (manifest.name, each.name) in olds):
            label = f"{manifest.name}/{entry.name}"
            if reason := manifest.blocked_reason or entry.blocked_reason:
                lost[label] = f"became blocked: {reason}"
            else:
                del lost[label]
                both += [entry, olds[manifest.name, entry.name]._replace(name=entry.name + OLD)]
        if both:
            kept.append((manifest, both if both[0].name == REFERENCE else [entries[0], *both]))
    return kept, lost


def _swapped(lineups: Lineups, choice: Choice) -> Olds:
    path = re.match(r"[\w.~-]*/[\w./-]*$", choice.against or "")
    if path and not os.path.exists(os.path.expanduser(path[0])):
        raise InputError(f"--against names {path[0]}, but there is no such folder or program.")
    swap = swap_from("--against", choice.against or "", choice.suite)
    return {
        (manifest.name, entry.name): swap.applied(entry)
        for manifest, entries in lineups
        for entry in entries
        if swap.fits(entry) and not manifest.blocked_reason
    }


def _in_suite(folder: Path, choice: Choice, home: Home) -> Olds:
    suite = open_suite(folder, home)
    for name, fault in suite.unreadable.items():
        if choice.selection.has_benchmark(name):
            raise InputError(fault)
    # Toolchains that the other folder does not define for itself are the same on both sides.
    own = suite.toolchains.defined_in(suite.folder)
    suite.toolchains.by_name = choice.suite.toolchains.by_name | own
    return {
        (name, entry.name): entry
        for name, manifest in suite.manifests.items()
        for entry in entries_of(suite, manifest)
        if not manifest.blocked_reason
        if entry.name != REFERENCE or _is_compared(manifest, choice.suite.manifests.get(name))
    }


def _is_compared(old: Manifest, new: Manifest | None) -> bool:
    """The same file may include what has changed. A lost reference shows in its variants."""
    return not old.variants or not (new is None or new.blocked_reason)
