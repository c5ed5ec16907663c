"""Builds and verifies a run's programs, on the machine that will time them."""

import os
import platform
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.process.launch import require_launcher
from steelyard.process.machine import governor, processor
from steelyard.process.meter import Meter, find_meter
from steelyard.process.rounds import Schedule
from steelyard.process.toolchains import Toolchain
from steelyard.store import versions
from steelyard.store.home import Home
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.fields import fields_for
from steelyard.suites.programs.gate import Gate, check_comparable
from steelyard.suites.programs.recording import Untimed, tools_of, untimed_results
from steelyard.suites.programs.results import SCHEMA, BenchmarkResult, Results
from steelyard.suites.programs.suite import Selection, open_suite
from steelyard.suites.programs.timing import Heat


class Call(Struct, frozen=True, kw_only=True):
    """A run's request, as plain data."""

    suite: str
    toolchains: dict[str, Toolchain]
    selection: Selection
    toolchain: str | None
    against: str | None
    rebuild: bool
    mode: str
    schedule: Schedule
    meter: str | None
    gate: Gate
    baseline: Results | None


class Start(Struct, frozen=True):
    size: int
    tolerance: float | None
    heat: Heat


class Lineup(Struct, frozen=True):
    untimed: Untimed
    meter: Meter | None
    starts: dict[str, Start]
    """By benchmark."""
    builds: str
    """The digest of them all."""


def line_up(call: Call, home: Home) -> Lineup:
    require_launcher()
    meter = find_meter(call.meter) if call.meter else None
    results = _header(call, meter)
    if call.baseline:
        check_comparable(call.baseline, results, call.gate)
    suite = open_suite(Path(call.suite), home)
    suite.toolchains.by_name = call.toolchains
    choice = Choice(
        suite=suite,
        selection=call.selection,
        toolchain=call.toolchain,
        against=call.against,
        rebuild=call.rebuild,
    )
    fields, invalid, lost = fields_for(choice, home, call.mode, call.schedule.timeout_s)
    benchmarks = untimed_results(fields)
    benchmarks |= {n: BenchmarkResult(status="invalid", reason=why) for n, why in invalid.items()}
    results = replace(results, **tools_of(fields), benchmarks=benchmarks)
    return Lineup(
        Untimed(results, call.gate, lost if call.against else None),
        meter,
        {f.manifest.name: Start(f.size, f.manifest.tolerance, f.heat) for f in fields},
        digest_json([{name: each.digest for name, each in f.programs.items()} for f in fields]),
    )


def _header(call: Call, meter: Meter | None) -> Results:
    return Results(
        schema=SCHEMA,
        date=versions.now(),
        mode=call.mode,
        repeats=call.schedule.rounds,
        machine={
            "system": platform.system(),
            "release": platform.release(),
            "machine": platform.machine(),
            "pinned_cores": ",".join(map(str, call.schedule.cores)) or None,
            "cpu": processor(),
            "logical_cpus": os.cpu_count(),
            "governor": governor(),
        },
        meter="none" if meter is None else str(meter) if meter.simulates else meter.name,
        selection=call.selection,
        benchmarks={},
    )
