"""Measuring as a benchmark, so that the engine schedules it and keeps each finished task.

The criteria are no part of it. Other criteria reuse the same inputs and counts.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from steelyard.core.benchmark import Benchmark
from steelyard.core.dataset import Dataset, Item
from steelyard.core.digests import digest_json
from steelyard.core.jsonvalues import to_json
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import (
    Context,
    EvaluationInput,
    ItemResult,
    ReductionInput,
    Summary,
    outcomes,
)
from steelyard.process.meter import Meter
from steelyard.store.home import Home
from steelyard.suites.code.curation.measuring import measure
from steelyard.suites.code.curation.solutions import Solution
from steelyard.suites.code.curation.trial_inputs import Bounds
from steelyard.suites.code.efficiency.benchmark import counted_by, profiler_for
from steelyard.suites.code.expected import judge_digest
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import TaskHead, load_task

_NEEDS = Needs(timeout_s=None)


def curation_benchmark(
    tasks: Sequence[TaskHead],
    generators: Mapping[str, Sequence[str]],
    bounds: Bounds,
    seed: int,
    settings: JudgeSettings,
    meter: Meter,
) -> Benchmark:
    """A task's one answer is the list of its correct solutions."""
    items = [
        Item(task.id, {"generators": list(generators.get(task.id, ()))}, task.digest)
        for task in tasks
    ]
    name = f"curation-{meter.name}"
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=measure_task,
        reducer=count_measured,
        protocol={"bounds": bounds, "seed": seed, "limits": settings.limits, **counted_by(meter)},
    )


class _SameSolutions:
    def __init__(self, context: Context) -> None:
        self.scope = digest_json(
            judge_digest(), to_json(context.protocol), context.settings["sandbox"]
        )

    def key(self, item: Item, answer: Any) -> str:
        return digest_json(item.reference, item.input, answer)

    def adapt(self, result: ItemResult, answer: Any) -> ItemResult:
        return result


@Declaration(needs=_NEEDS, purity=_SameSolutions, revision=3)
def measure_task(request: EvaluationInput) -> ItemResult:
    context, item = request.context, request.item
    found = measure(
        profiler_for(context),
        load_task(Home(), item.reference),
        msgspec.convert(request.candidate.value, list[Solution]),
        item.input["generators"],
        msgspec.convert(context.protocol["bounds"], Bounds),
        context.protocol["seed"],
    )
    return ItemResult(
        outcome="measured" if found.input else "no_input",
        metrics={"measured": len(found.solutions)},
        evidence=msgspec.to_builtins(found),
    )


@Declaration(needs=_NEEDS, revision=1)
def count_measured(request: ReductionInput) -> Summary:
    counts = [task.result.metrics["measured"] for task in outcomes(request)]
    return Summary(metrics={"measured": sum(counts)})
