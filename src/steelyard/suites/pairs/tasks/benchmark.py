"""Tasks as a benchmark. An item is a task, and an answer is a reply in each language."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import PlatformError
from steelyard.core.program import Declaration, Needs
from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary
from steelyard.core.versions import name_from
from steelyard.llm.messages import Prompt
from steelyard.process.building import Lacking
from steelyard.stats.intervals import Interval, share_interval
from steelyard.stats.shares import ratio_of_shares
from steelyard.suites.pairs.equipment import equipped
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.leads import gap_between
from steelyard.suites.pairs.tasks.errors import errors_of
from steelyard.suites.pairs.tasks.manifest import Manifest, Tests
from steelyard.suites.pairs.tasks.observing import observe
from steelyard.suites.pairs.tasks.replies import code_in
from steelyard.suites.pairs.tasks.rules import Rule, RuleName, grade

_NEEDS = Needs(timeout_s=None)
_CATEGORY = "category="


class Estimated(Struct, frozen=True):
    value: float | None
    interval: Interval | None


class Contrast(Struct, frozen=True, kw_only=True):
    """The two languages on some tasks. Intervals are over those tasks."""

    tasks: int
    scores: dict[str, Estimated]
    difference: Estimated
    """The first minus the second."""
    p: float | None
    ratio: Estimated


def tasks_benchmark(
    manifest: Manifest,
    languages: Sequence[Language],
    prompts: Sequence[Sequence[Prompt]],
    rule: Rule,
) -> Benchmark:
    names = [language.name for language in languages]
    items = [
        Item(
            str(task.id),
            dict(zip(names, msgspec.to_builtins(asked), strict=True)),
            msgspec.to_builtins(task.tests),
            [
                *([_CATEGORY + task.category] if task.category else []),
                *([f"difficulty={task.difficulty}"] if task.difficulty is not None else []),
            ],
        )
        for task, asked in zip(manifest.tasks, prompts, strict=True)
    ]
    parts = [manifest.name, *([] if rule.suite in manifest.name else [rule.suite]), *names]
    dataset = name_from("-".join(parts) + ("-subset" if manifest.left_out else ""))
    return Benchmark(
        name=dataset if rule.name == "even" else f"{dataset}-{rule.name}",
        dataset=Dataset(dataset, items),
        evaluator=build_and_test,
        reducer=contrast_languages,
        protocol={
            "rule": msgspec.to_builtins(rule),
            "languages": names,
            "errors": [language.errors for language in languages],
        },
        metrics=[Metric(name, "higher", name) for name in ("score", *map(score_of, names))],
    )


def score_of(language: str) -> str:
    return f"{language}_score"


@Declaration(needs=_NEEDS, revision=5)
def build_and_test(request: EvaluationInput) -> ItemResult:
    """The settings are `Tools`, and the evidence is a `Graded` for each language."""
    workshop, languages = equipped(request.context.settings)
    rule = msgspec.convert(request.context.protocol["rule"], Rule)
    tests = msgspec.convert(request.item.reference, Tests)
    function, replies = tests.expected_signature.function_name, request.candidate.value
    programs = [
        (language, code_in(replies[language.name]["text"], language, function))
        for language in languages
    ]
    try:
        seen = observe(workshop, programs, tests, rule.limit_s, for_effects=rule.suite == "effects")
    except Lacking as error:
        raise PlatformError(f"A program could not be run, as {error}. Install it.") from None
    graded = {
        language.name: grade(rule, tests, observed, errors_of(language), is_first=not side)
        for side, (language, observed) in enumerate(zip(languages, seen, strict=True))
    }
    scores = {score_of(name): each.score for name, each in graded.items()}
    passed = [name for name, each in graded.items() if each.status == "passed"]
    return ItemResult(
        outcome=("failed", f"only_{''.join(passed)}", "passed")[len(passed)],
        metrics={"score": fmean(scores.values()), **scores},
        evidence=msgspec.to_builtins(graded),
    )


@Declaration(needs=_NEEDS, revision=1)
def contrast_languages(request: ReductionInput) -> Summary:
    """The annotations hold a `Contrast` for all tasks, and one for each category."""
    names, rule = request.context.protocol["languages"], request.context.protocol["rule"]["name"]
    figures = [item.result.metrics for item in request.items]
    categories = defaultdict(list)
    for item in request.items:
        for tag in item.tags:
            if tag.startswith(_CATEGORY):
                categories[tag.removeprefix(_CATEGORY)].append(item.result.metrics)
    columns = {name: [each[name] for each in figures] for name in figures[0]}
    return Summary(
        metrics={name: fmean(column) for name, column in columns.items()},
        annotations={
            "intervals": {name: share_interval(column) for name, column in columns.items()},
            "overall": _contrast(figures, names, rule),
            "categories": {name: _contrast(each, names, rule) for name, each in categories.items()},
        },
    )


def _contrast(
    figures: Sequence[Mapping[str, float]], names: Sequence[str], rule: RuleName
) -> Contrast:
    columns = {name: [each[score_of(name)] for each in figures] for name in names}
    first, second = columns.values()
    difference, interval, p = gap_between(first, second)
    ratio = ratio_of_shares(first, second)
    return Contrast(
        tasks=len(figures),
        scores={n: Estimated(fmean(each), share_interval(each)) for n, each in columns.items()},
        difference=Estimated(difference, interval),
        p=p,
        ratio=Estimated(*ratio) if ratio else Estimated(1.0 if rule == "original" else None, None),
    )
