"""The code suite as a benchmark: the judge is its evaluator, and pass@k its reducer."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from math import fsum
from typing import Any

import msgspec
from msgspec.structs import replace

from steelyard.core.benchmark import Benchmark, Metric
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
from steelyard.core.versions import name_from
from steelyard.process import sandbox
from steelyard.stats.intervals import share_interval
from steelyard.stats.pass_at_k import pass_at_k
from steelyard.store.home import Home
from steelyard.suites.code.expected import judge_digest
from steelyard.suites.code.judging import LocalJudge
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.shape import shape_of
from steelyard.suites.code.tasks import TaskHead, TaskSet
from steelyard.suites.code.verdict import Verdict, relocated

# The judge has limits of its own.
_NEEDS = Needs(timeout_s=None)


def code_benchmark(
    task_set: TaskSet, tasks: Sequence[TaskHead], settings: JudgeSettings, ks: Sequence[int]
) -> Benchmark:
    """A subset of the tasks is a benchmark of its own, under its own name."""
    name = name_from(task_set.name)
    if len(tasks) < len(task_set.tasks):
        name += f"-{len(tasks)}-of-{len(task_set.tasks)}"
    items = [
        Item(task.id, {"prompt": task.prompt, "entry_point": task.entry_point}, task.digest)
        for task in tasks
    ]
    names = [metric_name(tests, k) for tests in tests_in(settings.base_only) for k in ks]
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=judge,
        reducer=mean_pass_at_k,
        figures=task_pass_at_k,
        protocol={"limits": settings.limits, "base_only": settings.base_only, "k": list(ks)},
        metrics=[Metric(name, "higher", item_metric=name, optional=True) for name in names],
    )


def run_settings(settings: JudgeSettings, hidden: Sequence[str]) -> dict[str, Any]:
    """The options that go with an evaluation, not with its benchmark."""
    return {"test_details": settings.test_details, "sandbox": settings.sandbox, "hidden": hidden}


def tests_in(base_only: bool) -> tuple[str, ...]:
    return ("base",) if base_only else ("base", "plus")


def metric_name(tests: str, k: int) -> str:
    return f"{tests} pass@{k}"


def verdict_in(evidence: Any) -> Verdict:
    return msgspec.convert(evidence, Verdict)


def judge_settings_in(context: Context) -> JudgeSettings:
    return msgspec.convert({**context.protocol, **context.settings}, JudgeSettings)


class _SameShape:
    """A verdict holds for every sample of the same shape, on the same task."""

    def __init__(self, context: Context) -> None:
        self.scope = digest_json(judge_digest(), to_json(judge_settings_in(context)))
        self._shape_of = lru_cache(maxsize=64)(shape_of)

    def key(self, item: Item, answer: str) -> str:
        return f"{item.reference} {self._shape_of(answer).key}"

    def adapt(self, result: ItemResult, answer: str) -> ItemResult:
        if result.outcome == "passed":
            return result
        verdict = verdict_in(result.evidence)
        moved = relocated(verdict, lambda: self._shape_of(answer).code)
        return result if moved == verdict else replace(result, evidence=msgspec.to_builtins(moved))


@cache
def _local_judge(settings: JudgeSettings, hidden: tuple[str, ...]) -> LocalJudge:
    sandbox.require(settings.sandbox)  # a cluster's worker is not the machine that was asked
    return LocalJudge(Home(), settings, hidden)


@Declaration(needs=_NEEDS, purity=_SameShape, revision=1)
def judge(request: EvaluationInput) -> ItemResult:
    context, source = request.context, request.candidate.value or ""
    local = _local_judge(judge_settings_in(context), tuple(context.settings.get("hidden", ())))
    verdict = local.judge(request.item.reference, source, shape_of(source).code)
    metrics = {"base": int(verdict.base.status == "pass")}
    if verdict.plus:
        metrics["plus"] = int(verdict.passed)
    outcome = verdict.failure.kind if verdict.failure else "passed"
    return ItemResult(outcome=outcome, metrics=metrics, evidence=msgspec.to_builtins(verdict))


@Declaration(needs=_NEEDS, revision=1)
def task_pass_at_k(results: Sequence[ItemResult], context: Context) -> dict[str, float]:
    figures = {}
    for tests in tests_in(context.protocol["base_only"]):
        passed = sum(int(result.metrics[tests]) for result in results)
        for k in context.protocol["k"]:
            if k <= len(results):
                figures[metric_name(tests, k)] = pass_at_k(len(results), passed, k)
    return figures


@Declaration(needs=_NEEDS, revision=1)
def mean_pass_at_k(request: ReductionInput) -> Summary:
    """A k counts only if every task has that many samples."""
    tasks = outcomes(request)
    fewest = min(tasks, key=lambda task: len(task.trials))
    shares = {name: [task.result.metrics[name] for task in tasks] for name in fewest.result.metrics}
    results = [trial.result for task in tasks for trial in task.trials]
    failed = [result for result in results if result.outcome != "passed"]
    modules = Counter(
        module for result in failed for module in verdict_in(result.evidence).missing_modules
    )
    return Summary(
        metrics={name: fsum(each) / len(each) for name, each in shares.items()},
        annotations={
            "intervals": {name: share_interval(each) for name, each in shares.items()},
            "failures": dict(Counter(result.outcome for result in failed).most_common()),
            "missing_modules": dict(modules.most_common()),
        },
    )
