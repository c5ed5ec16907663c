"""What a study of tasks found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.wording import counted, listed, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.stats.agreement import Agreement, across_runs, between_models
from steelyard.suites.pairs.leads import leaders, ranged
from steelyard.suites.pairs.tasks.benchmark import Contrast
from steelyard.suites.pairs.tasks.errors import band_of
from steelyard.suites.pairs.tasks.study import Attempt, ModelResult, Study

_TITLES = {"completion": "Task completion", "safety": "Safety", "effects": "Effect discipline"}


class _Totals(Struct, frozen=True, kw_only=True):
    """Of one model's programs in one language."""

    programs: int
    built: int
    passed: int
    error_quality: float | None
    effects: dict[str, int]
    input_tokens: int
    output_tokens: int
    consistency: Agreement | None


class _Findings(Struct, frozen=True):
    result: ModelResult
    overall: Contrast
    categories: dict[str, Contrast]
    totals: dict[str, _Totals]

    @property
    def label(self) -> str:
        return self.result.respondent.label


def tasks_report(study: Study, results: Sequence[ModelResult], *, every_task: bool) -> Report:
    found = list(map(_findings, results))
    titles = {language.name: language.title for language in study.languages}
    agreements = [
        (name, [a.label, b.label], agreement)
        for a, b in combinations(found, 2)
        for name in titles
        if (agreement := between_models(*(_passes(f.result.attempts[name]) for f in (a, b))))
    ]
    ahead = leaders([(f.overall.difference.interval, f.overall.p) for f in found], list(titles))
    runs, tasks = results[0].respondent.order.samples, len(study.manifest.tasks)
    return Report(
        title=(
            f"{_TITLES[study.rule.suite]} in {' and '.join(titles.values())}: "
            f"{counted(tasks, 'task')}, {counted(runs, 'run')}, by the {study.rule.name} rule"
        ),
        tables=[
            *(_task_table(study, each) for each in found if every_task),
            *(_contrast_table(each, list(titles.values())) for each in found),
            _totals_table(study, found),
            Table(
                ["agreement on passing", "language", "share of tasks", "kappa"],
                [[" and ".join(m), titles[n], _share(a), a.kappa] for n, m, a in agreements],
            ),
        ],
        warnings=[
            *study_warnings(study),
            *(line for each in results for line in each.respondent.warnings()),
        ],
        notes=[
            *(line for pair in zip(found, ahead, strict=True) for line in _notes(study, *pair)),
            "In brackets are 95% intervals over tasks. The difference is "
            f"{' minus '.join(titles.values())}, and a ratio above 1 favours the first.",
        ],
        document={
            "suite": study.rule.suite,
            "rule": study.rule.name,
            "languages": list(titles),
            "tasks": tasks,
            "runs": runs,
            "not_neutral": study.not_neutral,
            "models": [_document(study, *pair) for pair in zip(found, ahead, strict=True)],
            "agreement": [
                {"models": models, "language": name, **msgspec.to_builtins(agreement)}
                for name, models, agreement in agreements
            ],
        },
    )


def study_warnings(study: Study) -> Iterator[str]:
    if ids := study.not_neutral:
        yield (
            f"The prompts of {counted(len(ids), 'task')} ({listed(ids, 3)}) are not neutral: they "
            "differ by language, or name one. A difference may come from their wording."
        )
    if study.rule.name == "original":
        yield "The original rule is one-sided. Its figures do not show that a language is ahead."
    if len(study.guides) == 1:
        yield f"The model was given a guide to {next(iter(study.guides))} only."
    if study.manifest.left_out:
        yield f"This is a subset: it leaves out {counted(len(study.manifest.left_out), 'task')}."


def _findings(result: ModelResult) -> _Findings:
    summary = result.respondent.stored.evaluation.summary
    assert summary
    return _Findings(
        result,
        msgspec.convert(summary.annotations["overall"], Contrast),
        msgspec.convert(summary.annotations["categories"], dict[str, Contrast]),
        {name: _totals(tasks) for name, tasks in result.attempts.items()},
    )


def _totals(tasks: Sequence[Sequence[Attempt]]) -> _Totals:
    attempts = [attempt for runs in tasks for attempt in runs]
    graded = [attempt.graded for attempt in attempts]
    qualities = [each.error_quality for each in graded if each.error_quality is not None]
    return _Totals(
        programs=len(graded),
        built=sum(each.status != "not_built" for each in graded),
        passed=sum(each.status == "passed" for each in graded),
        error_quality=fmean(qualities) if qualities else None,
        effects=dict(Counter(effect for each in graded for effect in each.effects).most_common()),
        input_tokens=sum(attempt.reply.input_tokens for attempt in attempts),
        output_tokens=sum(attempt.reply.output_tokens for attempt in attempts),
        consistency=across_runs(_passes(tasks)),
    )


def _passes(tasks: Sequence[Sequence[Attempt]]) -> list[list[bool]]:
    return [[attempt.graded.status == "passed" for attempt in runs] for runs in tasks]


def _notes(study: Study, found: _Findings, ahead: str | None) -> Iterator[str]:
    if study.rule.name == "even":
        title = next((each.title for each in study.languages if each.name == ahead), None)
        verdict = f"{title} scores higher" if title else "these tasks show neither language ahead"
        yield f"{found.label}: {verdict}."
    yield from found.result.respondent.notes()
    evaluation = found.result.respondent.stored.evaluation
    yield f"{found.label}: evaluation {evaluation.id}, on {evaluation.benchmark}."


def _document(study: Study, found: _Findings, ahead: str | None) -> dict[str, Any]:
    overall, attempts = found.overall, found.result.attempts
    return {
        **found.result.respondent.document(),
        "languages": {
            name: {"score": score.value, "interval": score.interval}
            | msgspec.to_builtins(found.totals[name])
            for name, score in overall.scores.items()
        },
        "difference": {**msgspec.to_builtins(overall.difference), "p": overall.p},
        "ratio": overall.ratio,
        "ahead": ahead if study.rule.name == "even" else None,
        "categories": found.categories,
        "results": {
            str(task.id): {name: [a.graded for a in each[n]] for name, each in attempts.items()}
            for n, task in enumerate(study.manifest.tasks)
        },
    }


def _contrast_table(found: _Findings, titles: Sequence[str]) -> Table:
    categories = found.categories.items() if len(found.categories) > 1 else ()
    return Table(
        [found.label, "tasks", *titles, "difference", "ratio"],
        [
            [
                name,
                each.tasks,
                *(ranged(score.value, score.interval) for score in each.scores.values()),
                ranged(each.difference.value, each.difference.interval, "+"),
                ranged(each.ratio.value, each.ratio.interval),
            ]
            for name, each in (("all", found.overall), *categories)
        ],
    )


def _totals_table(study: Study, found: Sequence[_Findings]) -> Table:
    rows = []
    for each in found:
        for language in study.languages:
            totals = each.totals[language.name]
            row = {
                "model": each.label,
                "language": language.title,
                "built": f"{totals.built}/{totals.programs}",
                "passed": f"{totals.passed}/{totals.programs}",
                "output tokens": f"{totals.output_tokens:,}",
            }
            if study.rule.suite == "safety":
                quality = totals.error_quality
                row["errors"] = "-" if quality is None else f"{quality:.2f}, {band_of(quality)}"
            if study.rule.suite == "effects":
                row["effects"] = ", ".join(f"{e} {n}" for e, n in totals.effects.items()) or "none"
            if totals.consistency:
                row["consistency"] = _share(totals.consistency)
            rows.append(row)
    return Table(list(rows[0]), [list(row.values()) for row in rows])


def _task_table(study: Study, found: _Findings) -> Table:
    rows: list[list[str | float | None]] = []
    for number, task in enumerate(study.manifest.tasks):
        for language in study.languages:
            runs = [each.graded for each in found.result.attempts[language.name][number]]
            worst = min(runs, key=lambda each: each.score)
            problem = " ".join([*worst.effects, *(worst.problem or "").split()])
            score = f"{fmean(each.score for each in runs):.3f}"
            rows.append(
                [str(task.id), language.title, score, worst.status, shortened(problem, 120)]
            )
    return Table([found.label, "language", "score", "worst run", ""], rows)


def _share(agreement: Agreement) -> str:
    return ranged(agreement.share, agreement.interval)
