"""Programs as a benchmark: a toolchain's answer is its builds, and the evaluator times them."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from math import exp, log
from operator import truediv
from statistics import fmean, median

import msgspec
from msgspec import Struct, field

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary, outcomes
from steelyard.process.launch import Command, Measured
from steelyard.process.meter import Meter
from steelyard.process.rounds import Agreement, Runner, Schedule, Timings, in_rounds
from steelyard.process.whole_count import Counts, count_command
from steelyard.stats.ratios import Ratio, Stopping, have_settled, look_number
from steelyard.suites.programs.manifest import REFERENCE

USUAL_ROUNDS = 3
ROUNDS_TO_GATE = 14
"""Slow programs get up to these, whatever the time. A few leave even twofold growth in doubt."""


class Heat(Struct, frozen=True, kw_only=True):
    """The commands that are timed together."""

    commands: dict[str, Command]
    pairs: list[tuple[str, str]] = []
    """The old and the new, of each comparison that decides when to stop."""
    standard: tuple[str, Command] | None = None
    """A command that is run only once, for the right output."""


class Settling(Struct, frozen=True):
    """When rounds that are to meet those of another run have said enough."""

    precision: float
    relative: bool
    """Whether it is the ratios to the reference that must be precise, where there is one."""

    def is_reached(self, timings: Timings) -> bool:
        if timings.rounds != USUAL_ROUNDS and not look_number(timings.rounds):
            return False
        series = {name: timings.wall_s(name) for name in timings.runs}
        if (base := series.pop(REFERENCE, None)) and self.relative:
            series = {name: list(map(truediv, each, base)) for name, each in series.items()}
        return all(have_settled(each, self.precision) for each in series.values())


class Method(Struct, frozen=True, kw_only=True):
    schedule: Schedule
    stopping: Stopping
    settling: Settling | None = None
    meter: Meter | None = None
    any_status: bool = False


class Timed(Struct, frozen=True, kw_only=True):
    runs: dict[str, list[Measured]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    counts: dict[str, Counts] = field(default_factory=dict)
    ratios: dict[str, Ratio] = field(default_factory=dict)
    """By the name of the new one of a pair."""
    standard: str | None = None


def run_heat(heat: Heat, method: Method, agreement: Agreement | None) -> Timed:
    decided: dict[str, Ratio] = {}

    def running(timings: Timings) -> Mapping[str, tuple[list[float], list[float]]]:
        pairs = (pair for pair in heat.pairs if all(name in timings.runs for name in pair))
        return {new: (timings.wall_s(old), timings.wall_s(new)) for old, new in pairs}

    def enough(timings: Timings) -> bool:
        if method.settling:
            return method.settling.is_reached(timings)
        if not heat.pairs or not look_number(timings.rounds):
            return False
        found = {name: method.stopping.early(*times) for name, times in running(timings).items()}
        if all(found.values()):
            decided.update({name: ratio for name, ratio in found.items() if ratio})
        return all(found.values())

    with closing(Runner(method.schedule, agreement, any_status=method.any_status)) as runner:
        failure = runner.run(*heat.standard)[1] if heat.standard else None
        timings = in_rounds(runner, heat.commands, enough)
        if heat.standard and failure:
            timings.failures[heat.standard[0]] = failure
        counts = {
            name: count_command(runner, name, heat.commands[name], method.meter)
            for name in timings.runs
            if method.meter
        }
    ratios = decided or {n: method.stopping.final(*each) for n, each in running(timings).items()}
    return Timed(
        runs=timings.runs,
        failures=timings.failures,
        counts=counts,
        ratios=ratios,
        standard=runner.standard,
    )


def programs_benchmark(name: str, items: Sequence[Item]) -> Benchmark:
    """An item's input is its size, and its reference says how outputs are compared."""
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=time_programs,
        reducer=geometric_ratio,
        metrics=[Metric("ratio", "lower", item_metric="log_ratio", optional=True)],
    )


@Declaration(needs=Needs(timeout_s=None, exclusive=True), revision=1)
def time_programs(request: EvaluationInput) -> ItemResult:
    """The answer is a `Heat`, the settings are a `Method`, and the evidence is `Timed`."""
    heat = msgspec.convert(request.candidate.value, Heat)
    if not heat.commands:
        return ItemResult(outcome="not_run", evidence=msgspec.to_builtins(Timed()))
    method = msgspec.convert(request.context.settings, Method)
    timed = run_heat(heat, method, Agreement(request.item.reference["tolerance"]))
    medians = {name: median(run.wall_s for run in runs) for name, runs in timed.runs.items()}
    metrics = {f"{name} s": seconds for name, seconds in medians.items()}
    if (reference_s := medians.pop(REFERENCE, None)) and medians and not heat.pairs:
        metrics["log_ratio"] = fmean(log(each / reference_s) for each in medians.values())
    outcome = "failed" if timed.failures else "timed"
    return ItemResult(outcome=outcome, metrics=metrics, evidence=msgspec.to_builtins(timed))


@Declaration(needs=Needs(timeout_s=None), revision=1)
def geometric_ratio(request: ReductionInput) -> Summary:
    """Of the variants' times to their references', over the benchmarks that have both."""
    figures = (item.result.metrics for item in outcomes(request))
    logs = [each["log_ratio"] for each in figures if "log_ratio" in each]
    return Summary(metrics={"ratio": exp(fmean(logs))} if logs else {})
