"""Builds, verifies and times a suite: the work behind `steelyard programs run`."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import to_json
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.provenance import commit_of
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.process.rounds import Schedule
from steelyard.stats.ratios import Stopping
from steelyard.store.trees import Folders, folders_of
from steelyard.suites.programs.against import OLD, other_suite
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.gate import Findings, Gate, compare_results
from steelyard.suites.programs.lining_up import Call, Lineup, line_up
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.results import Results
from steelyard.suites.programs.side_by_side import side_by_side
from steelyard.suites.programs.suite import BUNDLED, files_to_send
from steelyard.suites.programs.timing import (
    ROUNDS_TO_GATE,
    USUAL_ROUNDS,
    Method,
    Settling,
    Timed,
    programs_benchmark,
)

_USUAL_TIME_S = 30.0


class RunRequest(Struct, frozen=True, kw_only=True):
    choice: Choice
    mode: str | None = None
    schedule: Schedule
    """With neither rounds nor a time, the run takes what its purpose needs."""
    precision: float = 0.02
    meter: str | None = None
    """If instructions are to be counted."""
    gate: Gate
    baseline: Results | None = None
    is_saved: bool = False
    """Whether its results may serve as a baseline."""

    @property
    def settling(self) -> Settling | None:
        meets_another = (self.baseline or self.is_saved) and not self.choice.against
        if not meets_another or self.schedule.rounds or self.gate.metric == "instructions":
            return None
        return Settling(max(self.gate.threshold / 2, self.precision), self.gate.metric != "time")

    @property
    def full_schedule(self) -> Schedule:
        if self.schedule.rounds or self.schedule.time_s:
            return self.schedule
        if self.settling or (self.choice.against and self.gate.metric != "instructions"):
            return replace(self.schedule, time_s=_USUAL_TIME_S, least_rounds=ROUNDS_TO_GATE)
        return replace(self.schedule, rounds=USUAL_ROUNDS)


class Ran(NamedTuple):
    results: Results
    findings: Findings | None
    """Against the other toolchain, or else the baseline."""
    warnings: list[str]

    @property
    def failed(self) -> bool:
        benchmarks = self.results.benchmarks.values()
        return any(p.status == "failed" for each in benchmarks for p in each.programs.values())

    @property
    def has_invalid(self) -> bool:
        return any(each.status == "invalid" for each in self.results.benchmarks.values())


def run_programs(
    request: RunRequest, venue: Venue, show_progress: Callable[[int, int], None]
) -> Ran:
    lineup, worker = _lined_up(request, venue)
    options = RunOptions(worker=worker, show_progress=show_progress)
    evaluation, timings = _timed(request, venue, lineup, options)
    results = replace(lineup.untimed.with_timings(timings), evaluation=evaluation)
    findings = None
    if request.choice.against:
        findings = side_by_side(lineup.untimed, timings)
    elif request.baseline:
        findings = compare_results(request.baseline, results, request.gate)
    return Ran(results, findings, list(_warnings(timings)))


def _lined_up(request: RunRequest, venue: Venue) -> tuple[Lineup, str | None]:
    """With the name of the worker that holds the builds."""
    choice, suite = request.choice, request.choice.suite
    other = None if venue.is_here else other_suite(choice)
    call = Call(
        suite=str(suite.folder),
        toolchains=suite.toolchains.by_name,
        selection=choice.selection,
        toolchain=choice.toolchain,
        against=str(other) if other else choice.against,
        rebuild=choice.rebuild,
        mode=(request.mode or suite.usual_mode).lower(),
        schedule=request.full_schedule,
        meter=request.meter,
        gate=request.gate,
        baseline=request.baseline,
    )
    folders: Folders = {}
    if not venue.is_here:
        suites = {str(each): files_to_send(each) for each in (suite.folder, other) if each}
        folders = folders_of(call.toolchains.values()) | suites
    lineup, worker = venue.on_a_worker(line_up, call, folders)
    commit = commit_of("." if suite.folder == BUNDLED else str(suite.folder)) or {}
    results = replace(
        lineup.untimed.results, commit=commit.get("commit"), dirty=commit.get("dirty")
    )
    return replace(lineup, untimed=replace(lineup.untimed, results=results)), worker


def _timed(
    request: RunRequest, venue: Venue, lineup: Lineup, options: RunOptions
) -> tuple[str | None, dict[str, Timed]]:
    """The evaluation's id, and what it found for each benchmark."""
    suite, starts, header = request.choice.suite, lineup.starts, lineup.untimed.results
    if not any(each.heat.commands for each in starts.values()):
        return None, dict.fromkeys(starts, Timed())
    comparisons = sum(len(each.heat.pairs) for each in starts.values())
    stopping = Stopping(request.gate.threshold, request.precision, max(comparisons, 1))
    items = [Item(name, {"size": s.size}, {"tolerance": s.tolerance}) for name, s in starts.items()]
    name = f"{suite.folder.name}-{header.mode}"
    if len(starts) < len(suite.manifests):
        name += f"-{len(starts)}-of-{len(suite.manifests)}"
    answers = [Answer(to_json(msgspec.to_builtins(each.heat))) for each in starts.values()]
    label = name_from("+".join(header.flags) or "programs")
    method = Method(
        schedule=request.full_schedule,
        stopping=stopping,
        settling=request.settling,
        meter=lineup.meter,
    )
    facts = {
        "tools": header.versions,
        "builds": header.flags,
        "pinned": header.machine,
        "not_run": lineup.untimed.not_run,
        "untimed": msgspec.to_builtins(lineup.untimed),
        "source": header.commit and {"commit": header.commit, "dirty": header.dirty},
    }
    stored, _ = venue.evaluate(
        store_benchmark(programs_benchmark(name_from(name), items), venue.home.artifacts),
        Recorded(label, lineup.builds, 1, lambda: enumerate(answers)),
        replace(options, settings=msgspec.to_builtins(method), provenance=facts),
    )
    return stored.evaluation.id, dict(zip(starts, venue.evidence(stored, Timed), strict=True))


def _warnings(timings: Mapping[str, Timed]) -> Iterator[str]:
    for name, timed in timings.items():
        if timed.runs and timed.standard not in (REFERENCE, REFERENCE + OLD):
            yield f"{name} ran without its reference, so outputs were held to {timed.standard}'s."
        for program, counts in timed.counts.items():
            if counts.failure:
                yield f"{name}/{program} has no instruction count. It {counts.failure}."
