"""Efficiency as a benchmark: the meter is its evaluator, and DPS its reducer."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from math import fsum
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import InputError, PlatformError
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import (
    Context,
    EvaluationInput,
    ItemResult,
    ReductionInput,
    Summary,
    outcomes,
)
from steelyard.core.versions import name_from
from steelyard.process import sandbox
from steelyard.process.meter import Meter, find_meter
from steelyard.stats.intervals import share_interval
from steelyard.store.home import Home
from steelyard.suites.code.benchmark import judge_settings_in
from steelyard.suites.code.efficiency.counting import Profiler
from steelyard.suites.code.efficiency.dataset import HeavyTask
from steelyard.suites.code.efficiency.dps import scores_at
from steelyard.suites.code.efficiency.scoring import Placed, placing
from steelyard.suites.code.efficiency.workbench import Unscorable
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import TaskHead

METRICS = ("dps", "dps_norm", "pass@1")
COSTS = ("instructions", "cpu_s", "peak_memory_bytes")

_NEEDS = Needs(timeout_s=None)
_MARGIN = 3.0


class Rule(Struct, frozen=True, kw_only=True):
    min_correct: int = 10
    max_profile: int = 20
    time_limit_s: float = 45.0
    """For a call on the heavy input, in native CPU time."""
    lazy: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.min_correct <= self.max_profile:
            raise InputError(
                f"--min-correct is {self.min_correct}, and --max-profile {self.max_profile}. "
                "Give 1 or more, and no more than --max-profile."
            )
        if not 0 < self.time_limit_s < 1e6:
            raise InputError(f"--time-limit is {self.time_limit_s}. Give seconds, above 0.")


def perf_benchmark(
    name: str,
    tasks: Sequence[tuple[TaskHead, HeavyTask]],
    rule: Rule,
    settings: JudgeSettings,
    meter: Meter,
    interpreter: str,
) -> Benchmark:
    """An answer is `{"solution", "passed"}`, or None for a task that has no sample.

    The meter and the interpreter are part of it, so that no comparison mixes their counts.
    """
    items = [
        Item(
            task.id,
            {"prompt": task.prompt, "entry_point": task.entry_point},
            {"tests": task.digest, "heavy": msgspec.to_builtins(heavy)},
        )
        for task, heavy in tasks
    ]
    name = name_from(f"{name}-{meter.name}")
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=place,
        reducer=mean_scores,
        figures=task_scores,
        protocol={
            "min_correct": rule.min_correct,
            "max_profile": rule.max_profile,
            "time_limit_s": rule.time_limit_s,
            "limits": settings.limits,
            "base_only": settings.base_only,
            **counted_by(meter, interpreter),
        },
        metrics=[Metric(m, "higher", m, margin=_MARGIN, partial=True) for m in METRICS],
    )


def instruments(asked: tuple[str, sandbox.SandboxMode], home: Home) -> tuple[Meter, str]:
    """This machine's meter and interpreter, given the names of a meter and of a sandbox."""
    sandbox.require(asked[1])
    return find_meter(asked[0]), sys.version


def counted_by(meter: Meter, interpreter: str = sys.version) -> dict[str, Any]:
    return {"meter": msgspec.to_builtins(meter), "interpreter": interpreter}


def profiler_for(context: Context) -> Profiler:
    """This worker's, for a protocol that holds what `counted_by` gives."""
    meter = find_meter(context.protocol["meter"]["name"])
    if any(context.protocol[name] != here for name, here in counted_by(meter).items()):
        raise PlatformError("It began with another meter or Python. Run its command again.")
    return _profiler(judge_settings_in(context), tuple(context.settings.get("hidden", ())), meter)


@cache
def _profiler(settings: JudgeSettings, hidden: tuple[str, ...], meter: Meter) -> Profiler:
    return Profiler(Home(), settings, hidden, meter)


@Declaration(needs=Needs(timeout_s=None, together=True), revision=3)
def place(requests: Sequence[EvaluationInput]) -> list[ItemResult]:
    """The first result's evidence also holds what was found of the task's references."""
    context, answers = requests[0].context, [request.candidate.value for request in requests]
    if answers == [None]:
        return [ItemResult(outcome="no_sample")]
    rule = msgspec.convert({**context.protocol, **context.settings}, Rule)
    heavy = msgspec.convert(requests[0].item.reference["heavy"], HeavyTask)
    right = [number for number, answer in enumerate(answers) if answer["passed"]]
    chosen = right[: rule.max_profile] if len(right) >= rule.min_correct else []
    placed: dict[int, Placed] = {}
    about_task: dict[str, Any] = {}
    try:
        if chosen:
            tests, profiler = requests[0].item.reference["tests"], profiler_for(context)
            with placing(profiler, Home(), tests, heavy, rule.time_limit_s) as task:
                if not rule.lazy:
                    task.count_every_reference()
                found = task.place_all([answers[number]["solution"] for number in chosen])
            placed = dict(zip(chosen, found, strict=True))
            about_task = {"references": task.reference_counts, "wrong": task.wrong_references}
    except Unscorable as error:
        about_task = {"unscorable": str(error)}
    return [
        _result(answer["passed"], placed.get(number), heavy, {} if number else about_task)
        for number, answer in enumerate(answers)
    ]


def _result(
    passed: bool, placed: Placed | None, heavy: HeavyTask, about_task: Mapping[str, Any]
) -> ItemResult:
    metrics: dict[str, float] = {"passed": int(passed)}
    evidence: dict[str, Any] = {"task": about_task} if about_task else {}
    if placed is None:
        outcome = "not_profiled" if passed else "failed_tests"
        return ItemResult(outcome=outcome, metrics=metrics, evidence=evidence)
    metrics |= scores_at(placed.cluster, heavy.scores)
    metrics |= {name: cost for name in COSTS if (cost := getattr(placed, name)) is not None}
    evidence |= {"cluster": placed.cluster, "cause": placed.cause}
    return ItemResult(outcome=placed.outcome, metrics=metrics, evidence=evidence)


@Declaration(needs=_NEEDS, revision=1)
def task_scores(results: Sequence[ItemResult], context: Context) -> dict[str, float]:
    figures = _means([result.metrics for result in results], ("passed", "dps", "dps_norm"))
    return {"pass@1": 100 * figures.pop("passed"), **figures} if figures else {}


@Declaration(needs=_NEEDS, revision=1)
def mean_scores(request: ReductionInput) -> Summary:
    """Each metric is the mean over the tasks that have it."""
    tasks = outcomes(request)
    figures = [task.result.metrics for task in tasks]
    metrics = _means(figures, METRICS)
    shares = {name: [each[name] / 100 for each in figures if name in each] for name in metrics}
    intervals = {name: share_interval(each) for name, each in shares.items()}
    results = [trial.result for task in tasks for trial in task.trials]
    return Summary(
        metrics=metrics,
        annotations={
            "intervals": {n: each and [100 * e for e in each] for n, each in intervals.items()},
            "tasks": {name: len(each) for name, each in shares.items()},
            "profiled": dict(
                Counter(r.outcome for r in results if "dps" in r.metrics).most_common()
            ),
        },
    )


def _means(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> dict[str, float]:
    columns = {name: [row[name] for row in rows if name in row] for name in names}
    return {name: fsum(column) / len(column) for name, column in columns.items() if column}
