"""Turns what was built and timed into results."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.process.build_inputs import file_digest
from steelyard.process.building import version_of
from steelyard.suites.programs.against import OLD
from steelyard.suites.programs.fields import Field
from steelyard.suites.programs.gate import Gate
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.preparing import Prepared
from steelyard.suites.programs.results import (
    BenchmarkResult,
    ProgramResult,
    Results,
    timing_fields,
)
from steelyard.suites.programs.timing import Timed


class Untimed(Struct, frozen=True):
    """What is known of a run before its rounds. With their evidence, it gives the results."""

    results: Results
    gate: Gate
    lost: dict[str, str] | None
    """None without `--against`."""

    def with_timings(self, timings: Mapping[str, Timed]) -> Results:
        benchmarks = dict(self.results.benchmarks)
        for name, timed in timings.items():
            programs = {
                program: _with_timing(each, program, timed)
                for program, each in benchmarks[name].programs.items()
                if each.status != "ok" or program in timed.runs or program in timed.failures
            }
            benchmarks[name] = replace(benchmarks[name], programs=programs)
        return replace(self.results, benchmarks=benchmarks)

    @property
    def not_run(self) -> dict[str, str]:
        found = {}
        for name, benchmark in self.results.benchmarks.items():
            if benchmark.status != "ready":
                found[name] = f"{benchmark.status}: {benchmark.blocked_reason or benchmark.reason}"
            for program, each in benchmark.programs.items():
                if each.status != "ok":
                    found[f"{name}/{program}"] = f"{each.status}: {each.reason}"
        return found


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


def untimed_results(fields: Sequence[Field]) -> dict[str, BenchmarkResult]:
    digest_of = cache(file_digest)  # benchmarks share inputs and compilers, which are large
    return {field.manifest.name: _untimed(field, digest_of) for field in fields}


def _untimed(field: Field, digest_of: Callable[[str], str]) -> BenchmarkResult:
    manifest, reference = field.manifest, field.programs.get(REFERENCE)
    source = manifest.folder / manifest.reference.file
    code = reference.code if reference else None
    return BenchmarkResult(
        status="blocked" if manifest.blocked_reason else "ready",
        size=field.size,
        input_digest=field.stdin and digest_of(field.stdin),
        site_size=manifest.sizes.get("site"),
        reference_build=reference.build_text if reference else None,
        reference_digest=file_digest(source) if source.is_file() else None,
        reference_code_digest=code.digest(digest_of) if code else None,
        reference_origin_digest=code.origin_digest(digest_of) if code else None,
        blocked_reason=manifest.blocked_reason,
        programs={name: _program(each) for name, each in field.programs.items()},
    )


def _program(prepared: Prepared) -> ProgramResult:
    entry = prepared.entry
    return ProgramResult(
        status=prepared.status,
        reason=prepared.reason,
        threads=entry.threads,
        flags=shlex.join(entry.recipe.flags) or None if entry.recipe else None,
        build=prepared.build_text,
    )


def _with_timing(result: ProgramResult, name: str, timed: Timed) -> ProgramResult:
    if name in timed.failures:
        return replace(result, status="failed", reason=timed.failures[name])
    if name not in timed.runs:
        return result
    result = replace(result, **timing_fields(timed.runs[name]))
    if counts := timed.counts.get(name):
        result = replace(result, instructions=counts.instructions, cycles=counts.cycles)
    if name != REFERENCE and timed.standard in (REFERENCE, REFERENCE + OLD):
        result = replace(result, matches_reference=True)
    is_variant = name.removesuffix(OLD) != REFERENCE
    if is_variant and result.median_s and (runs := timed.runs.get(REFERENCE)):
        ratio = result.median_s / median(run.wall_s for run in runs)
        result = replace(result, ratio_to_reference=round(ratio, 6))
    return result
