"""Builds, verifies and times a suite: the work behind `steelyard programs run`."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.digests import digest_json
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.versions import name_from
from steelyard.engine.evaluating import Recorded, RunOptions, evaluate
from steelyard.engine.provenance import commit_of
from steelyard.engine.publish import store_benchmark
from steelyard.process.machine import governor, processor
from steelyard.process.meter import Meter, find_meter
from steelyard.process.rounds import Schedule
from steelyard.stats.ratios import Stopping
from steelyard.store import trials, versions
from steelyard.store.database import Database
from steelyard.store.home import Home
from steelyard.suites.programs.against import OLD
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.fields import Field, fields_for
from steelyard.suites.programs.gate import (
    Findings,
    Gate,
    check_comparable,
    compare_results,
)
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.recording import Untimed, tools_of, untimed_result
from steelyard.suites.programs.results import (
    SCHEMA,
    BenchmarkResult,
    Results,
)
from steelyard.suites.programs.side_by_side import side_by_side
from steelyard.suites.programs.suite import BUNDLED
from steelyard.suites.programs.timing import Method, Timed, programs_benchmark


class RunRequest(Struct, frozen=True, kw_only=True):
    choice: Choice
    mode: str | None = None
    schedule: Schedule
    precision: float = 0.02
    meter: str | None = None
    """If instructions are to be counted."""
    gate: Gate
    baseline: Results | None = None


class Ran(NamedTuple):
    results: Results
    findings: Findings | None
    """Against the other toolchain, or else the baseline."""
    warnings: list[str]


def run_programs(request: RunRequest, home: Home, show_progress: Callable[[int, int], None]) -> Ran:
    choice, gate = request.choice, request.gate
    meter = find_meter(request.meter) if request.meter else None
    mode = (request.mode or choice.suite.usual_mode).lower()
    results = _header(request, mode, meter)
    if request.baseline:
        check_comparable(request.baseline, results, gate)
    fields, invalid, lost = fields_for(choice, home, mode, request.schedule.timeout_s)
    comparisons = sum(len(field.heat.pairs) for field in fields)
    stopping = Stopping(gate.threshold, request.precision, max(comparisons, 1))
    method = Method(schedule=request.schedule, stopping=stopping, meter=meter)
    benchmarks = {field.manifest.name: untimed_result(field) for field in fields}
    benchmarks |= {n: BenchmarkResult(status="invalid", reason=why) for n, why in invalid.items()}
    results = replace(results, **tools_of(fields), benchmarks=benchmarks)
    untimed = Untimed(results, gate, lost if choice.against else None)
    evaluation, timings = _timed(home, choice, fields, method, untimed, show_progress)
    by_name = {field.manifest.name: timed for field, timed in zip(fields, timings, strict=True)}
    results = replace(untimed.with_timings(by_name), evaluation=evaluation)
    findings = None
    if choice.against:
        findings = side_by_side(untimed, by_name)
    elif request.baseline:
        findings = compare_results(request.baseline, results, gate)
    return Ran(results, findings, list(_warnings(fields, timings)))


def _header(request: RunRequest, mode: str, meter: Meter | None) -> Results:
    folder = request.choice.suite.folder
    commit = commit_of("." if folder == BUNDLED else str(folder)) or {}
    return Results(
        schema=SCHEMA,
        date=versions.now(),
        mode=mode,
        repeats=request.schedule.rounds,
        commit=commit.get("commit"),
        dirty=commit.get("dirty"),
        machine={
            "system": platform.system(),
            "release": platform.release(),
            "machine": platform.machine(),
            "pinned_cores": ",".join(map(str, request.schedule.cores)) or None,
            "cpu": processor(),
            "logical_cpus": os.cpu_count(),
            "governor": governor(),
        },
        meter="none" if meter is None else str(meter) if meter.simulates else meter.name,
        selection=request.choice.selection,
        benchmarks={},
    )


def _timed(
    home: Home,
    choice: Choice,
    fields: Sequence[Field],
    method: Method,
    untimed: Untimed,
    show_progress: Callable[[int, int], None],
) -> tuple[str | None, list[Timed]]:
    """The evaluation's id, and what it found for each field."""
    header = untimed.results
    if not any(field.heat.commands for field in fields):
        return None, [Timed()] * len(fields)
    items = [
        Item(f.manifest.name, {"size": f.size}, {"tolerance": f.manifest.tolerance}) for f in fields
    ]
    name = f"{choice.suite.folder.name}-{header.mode}"
    if len(fields) < len(choice.suite.manifests):
        name += f"-{len(fields)}-of-{len(choice.suite.manifests)}"
    builds = [{name: each.digest for name, each in field.programs.items()} for field in fields]
    answers = [Answer(to_json(msgspec.to_builtins(field.heat))) for field in fields]
    label = name_from("+".join(header.flags) or "programs")
    options = RunOptions(
        settings=msgspec.to_builtins(method),
        provenance={
            "tools": header.versions,
            "builds": header.flags,
            "pinned": header.machine,
            "not_run": untimed.not_run,
            "untimed": msgspec.to_builtins(untimed),
            "source": header.commit and {"commit": header.commit, "dirty": header.dirty},
        },
        show_progress=show_progress,
    )
    with Database(home) as database:
        stored, _ = evaluate(
            database,
            store_benchmark(programs_benchmark(name_from(name), items), home.artifacts),
            Recorded(label, digest_json(builds), 1, lambda: enumerate(answers)),
            options,
        )
        with database.reading() as connection:
            evidence = [from_json(s.evidence) for s in trials.all_scores(connection, stored.key)]
    return stored.evaluation.id, msgspec.convert(evidence, list[Timed])


def _warnings(fields: Sequence[Field], timings: Sequence[Timed]) -> Iterator[str]:
    for field, timed in zip(fields, timings, strict=True):
        name = field.manifest.name
        if timed.runs and timed.standard not in (REFERENCE, REFERENCE + OLD):
            yield f"{name} ran without its reference, so outputs were held to {timed.standard}'s."
        for program, counts in timed.counts.items():
            if counts.failure:
                yield f"{name}/{program} has no instruction count. It {counts.failure}."
