"""What `steelyard pairs coverage` has to say."""

from typing import Any

from msgspec import to_builtins

from steelyard.core.wording import counted, listed
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.suites.pairs.coverage.manifests import BUILT_IN
from steelyard.suites.pairs.coverage.measuring import Coverage, Covered

_ONE_SIDED = "Coverage describes the manifests, not the languages. It enters no ratio."


def coverage_report(coverage: Coverage) -> Report:
    programs = coverage.programs
    totals = {
        language: _total([p for p in programs if p.language == language and not p.problem])
        for language in dict.fromkeys(program.language for program in programs)
    }
    rows = [
        (
            p.file,
            f"{len(p.resolved)} of {len(p.resolved) + len(p.unresolved)}",
            p.coverage,
            _left(p),
        )
        for p in programs
        if p.resolved or p.unresolved
    ]
    heading = "Language", "Programs", "With calls", "Calls", "Resolved", "Untyped", "Coverage"
    manifests = [
        {"level": level, "path": path.name if path.parent == BUILT_IN else str(path)}
        for level, path in coverage.manifests
    ]
    notes = [f"{counted(len(manifests), 'manifest')}: {listed([m['path'] for m in manifests])}."]
    if any(program.untyped for program in programs):
        notes.append("A ? marks an untyped call: syntax does not tell the type of its receiver.")
    return Report(
        tables=[
            Table(("Program", "Resolved", "Coverage", "Unresolved"), rows),
            Table(heading, [(language, *total.values()) for language, total in totals.items()]),
        ],
        warnings=[f"{p.file} is left out: {p.problem.rstrip('.')}." for p in programs if p.problem],
        notes=[*notes, _ONE_SIDED],
        document={"languages": totals, "programs": to_builtins(programs), "manifests": manifests},
    )


def _total(programs: list[Covered]) -> dict[str, Any]:
    """Calls are pooled, so that programs without any do not raise the share."""
    resolved = sum(len(program.resolved) for program in programs)
    calls = resolved + sum(len(program.unresolved) for program in programs)
    return {
        "programs": len(programs),
        "with_calls": sum(bool(program.resolved or program.unresolved) for program in programs),
        "calls": calls,
        "resolved": resolved,
        "untyped": sum(len(program.untyped) for program in programs),
        "coverage": resolved / calls if calls else 1.0 if programs else None,
    }


def _left(program: Covered) -> str:
    untyped = set(program.untyped)
    return ", ".join(name + "?" * (name in untyped) for name in program.unresolved)
