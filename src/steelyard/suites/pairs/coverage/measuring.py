"""Resolves each program's external calls."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from steelyard.suites.pairs.coverage.calls import CONSTRUCTOR, external_calls
from steelyard.suites.pairs.coverage.manifests import Source, read_manifest, sources_for
from steelyard.suites.pairs.coverage.mentions import CallSyntax
from steelyard.suites.pairs.coverage.programs import Program
from steelyard.suites.pairs.coverage.resolving import Resolver
from steelyard.suites.pairs.parsing import Parsed
from steelyard.suites.pairs.tables import table_of


class Covered(Struct, frozen=True, kw_only=True):
    file: str
    language: str
    coverage: float | None = None
    """1 with no external call. None with a `problem`."""
    resolved: dict[str, list[str]] = {}
    """Each call's effects. A pure one has none."""
    unresolved: list[str] = []
    untyped: list[str] = []
    """Those of the unresolved whose receiver's type cannot be told, so no manifest would help."""
    problem: str | None = None
    unread: bool = False
    """Whether the problem is with the file, and not with the program."""


class Coverage(NamedTuple):
    programs: list[Covered]
    manifests: list[Source]


def measure(programs: Sequence[Program], named: Sequence[Source]) -> Coverage:
    used: dict[Source, None] = {}

    @cache
    def resolver_of(sources: tuple[Source, ...]) -> Resolver:
        used.update(dict.fromkeys(sources))
        return Resolver([read_manifest(source.path) for source in sources])

    @cache
    def resolver_for(folder: Path, built_in: str | None) -> Resolver:
        return resolver_of(sources_for(folder, built_in, named))

    languages = {program.language.name: program.language for program in programs}
    syntaxes = {name: table_of(each, "effects", CallSyntax) for name, each in languages.items()}
    covered = []
    for program in programs:
        syntax = syntaxes[program.language.name]
        resolver = resolver_for(program.path.resolve().parent, syntax.built_in)
        covered.append(_covered(program, syntax, resolver))
    return Coverage(covered, list(used))


def _covered(program: Program, syntax: CallSyntax, resolver: Resolver) -> Covered:
    file, language = program.side.file, program.language
    parsed = Parsed(language, program.side.text or "")
    unread = program.side.problem or parsed.refusal
    problem = unread or (parsed.error and f"it does not parse: {parsed.error}")
    if not (syntax.query or syntax.patterns):
        problem = f"the profile of {language.title} does not say how calls are found"
    if problem:
        return Covered(file=file, language=language.name, problem=problem, unread=bool(unread))
    found: dict[str, set[str]] = {}
    unresolved, untyped = set(), set()
    for call in external_calls(parsed, syntax):
        owner = resolver.type_of(call) or call.receiver
        name = f"new {owner}" if call.member == CONSTRUCTOR else f"{owner}.{call.member}"
        effects = resolver.effects_of(call)
        found.setdefault(name, set()).update(effects or ())
        if effects is None:
            unresolved.add(name)
        if not call.candidates:
            untyped.add(name)
    resolved = {name: sorted(found[name]) for name in sorted(found.keys() - unresolved)}
    return Covered(
        file=file,
        language=language.name,
        coverage=len(resolved) / len(found) if found else 1.0,
        resolved=resolved,
        unresolved=sorted(unresolved),
        untyped=sorted(untyped),
    )
