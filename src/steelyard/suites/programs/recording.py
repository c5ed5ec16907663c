"""Turns what was built and timed into results."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from msgspec.structs import replace

from steelyard.process.building import version_of
from steelyard.suites.programs.against import OLD
from steelyard.suites.programs.fields import Field
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.preparing import Prepared
from steelyard.suites.programs.results import (
    BenchmarkResult,
    ProgramResult,
    timing_fields,
)
from steelyard.suites.programs.timing import Timed


def tools_of(fields: Sequence[Field]) -> dict[str, Any]:
    found, commands = {}, {}
    for name, each in (pair for field in fields for pair in field.programs.items()):
        if each.status == "ok" and (recipe := each.entry.recipe):
            toolchain = recipe.toolchain
            tool = toolchain.name or Path(toolchain.program).name
            tool += OLD if name.endswith(OLD) else ""
            found[tool] = (version_of(toolchain) or "").partition("\n")[0] or None
            if toolchain.name and not recipe.flags:
                commands[tool] = each.build_text
    return {"versions": found, "flags": commands}


def benchmark_result(field: Field, timed: Timed) -> BenchmarkResult:
    manifest, reference = field.manifest, field.programs.get(REFERENCE)
    return BenchmarkResult(
        status="blocked" if manifest.blocked_reason else "ready",
        size=field.size,
        input_digest=_input_digest(field),
        site_size=manifest.sizes.get("site"),
        reference_build=reference.build_text if reference else None,
        blocked_reason=manifest.blocked_reason,
        programs={
            name: _program(name, each, timed)
            for name, each in field.programs.items()
            if each.status != "ok" or name in timed.runs or name in timed.failures
        },
    )


def _input_digest(field: Field) -> str | None:
    if not (field.manifest.input_from and field.heat.commands):
        return None
    with open(next(iter(field.heat.commands.values())).stdin, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _program(name: str, prepared: Prepared, timed: Timed) -> ProgramResult:
    entry, counts = prepared.entry, timed.counts.get(name)
    result = ProgramResult(
        status=prepared.status,
        reason=prepared.reason,
        threads=entry.threads,
        flags=shlex.join(entry.recipe.flags) or None if entry.recipe else None,
        build=prepared.build_text,
    )
    if name in timed.failures:
        return replace(result, status="failed", reason=timed.failures[name])
    if name not in timed.runs:
        return result
    result = replace(result, **timing_fields(timed.runs[name]))
    if counts:
        result = replace(result, instructions=counts.instructions, cycles=counts.cycles)
    if name != REFERENCE and timed.standard == REFERENCE:
        result = replace(result, matches_reference=True)
    is_variant = name.removesuffix(OLD) != REFERENCE
    if is_variant and result.median_s and (runs := timed.runs.get(REFERENCE)):
        ratio = result.median_s / median(run.wall_s for run in runs)
        result = replace(result, ratio_to_reference=round(ratio, 6))
    return result
