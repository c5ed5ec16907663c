"""What a comprehension study found."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

from steelyard.core.wording import counted, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.stats.agreement import Agreement, across_runs, between_models
from steelyard.stats.evidence import holm
from steelyard.stats.intervals import CONFIDENCE, Interval
from steelyard.suites.pairs.questions.agreeing import agreement_of
from steelyard.suites.pairs.questions.benchmark import Accuracy
from steelyard.suites.pairs.questions.grading import is_prose
from steelyard.suites.pairs.questions.study import Examined, Study

_INCONCLUSIVE = "inconclusive"
_ANSWER_CHARACTERS = 40
_NOTES = (
    "Each pair weighs the same. Intervals, in brackets, are 95% and over pairs.",
    "The pairs are not checked here. A difference is about the languages only if "
    "`steelyard pairs check` finds them equivalent, and is descriptive otherwise.",
)

ByLanguage = dict[str, Agreement]


def questions_report(study: Study, *, every_answer: bool = False) -> Report:
    first, second = study.corpus.languages
    labels = [model.respondent.label for model in study.models]
    verdicts = _verdicts(study)
    consistency = [_by_language(study, across_runs, model) for model in study.models]
    between = {
        (a.respondent.label, b.respondent.label): _by_language(study, between_models, a, b)
        for a, b in combinations(study.models, 2)
    }
    overall, runs = study.models[0].findings.overall, study.models[0].respondent.order.samples
    return Report(
        title=(
            f"{first.title} and {second.title}: {counted(overall.questions, 'question')} "
            f"about {counted(overall.pairs, 'pair')}, {counted(runs, 'run')}"
        ),
        tables=[
            *(_answers_table(study, model) for model in study.models if every_answer),
            *(_accuracy_table(study, *each) for each in zip(study.models, verdicts, strict=True)),
            _tokens_table(study),
            _agreement_table(study, "across runs", dict(zip(labels, consistency, strict=True))),
            _agreement_table(
                study, "across models", {" and ".join(two): each for two, each in between.items()}
            ),
        ],
        warnings=list(_warnings(study)),
        notes=[*_NOTES, *(note for model in study.models for note in _notes(model))],
        document={
            "languages": [first.name, second.name],
            "pairs": overall.pairs,
            "questions": overall.questions,
            "heuristic_questions": _prose_count(study),
            "runs": runs,
            "models": [
                {
                    **model.respondent.document(),
                    "verdict": verdict,
                    "consistency": steady or None,
                    "answers": list(_answers(study, model)),
                }
                for model, verdict, steady in zip(study.models, verdicts, consistency, strict=True)
            ],
            "agreement": [{"models": two, "languages": each} for two, each in between.items()],
        },
    )


def _verdicts(study: Study) -> list[str]:
    """For each model, the language that is ahead. The heuristic's marks decide nothing."""
    found = [model.findings.without_prose for model in study.models]
    verdicts = []
    for accuracy, p in zip(found, holm([each.p if each else None for each in found]), strict=True):
        low, high = (accuracy and accuracy.difference_interval) or (-1, 1)
        is_clear = p is not None and p < 1 - CONFIDENCE and not low <= 0 <= high
        verdicts.append(study.corpus.languages[high < 0].name if is_clear else _INCONCLUSIVE)
    return verdicts


def _by_language(
    study: Study, measure: Callable[..., Agreement | None], *models: Examined
) -> ByLanguage:
    return {
        language.name: found
        for side, language in enumerate(study.corpus.languages)
        if (found := agreement_of(measure, side, *(model.marks for model in models)))
    }


def _accuracy_table(study: Study, model: Examined, verdict: str) -> Table:
    findings, languages = model.findings, study.corpus.languages
    ahead = next((f"{each.title} ahead" for each in languages if each.name == verdict), verdict)

    def row(name: str, accuracy: Accuracy, remark: str = "") -> list[str | float | None]:
        shares = (_ranged(accuracy.shares[e.name], accuracy.intervals[e.name]) for e in languages)
        difference = _ranged(accuracy.difference, accuracy.difference_interval, "+")
        return [name, accuracy.questions, *shares, difference, remark]

    has_prose = _prose_count(study) > 0
    rows = [row("all questions", findings.overall, "heuristic" if has_prose else ahead)]
    if has_prose and findings.without_prose:
        rows.append(row("without prose", findings.without_prose, ahead))
    if len(findings.categories) > 1:
        rows += [row(f"  {name}", each) for name, each in findings.categories.items()]
    titles = [language.title for language in languages]
    return Table([model.respondent.label, "questions", *titles, "difference", ""], rows)


def _tokens_table(study: Study) -> Table:
    rows: list[list[str | float | None]] = []
    for model in study.models:
        for language in study.corpus.languages:
            totals = model.findings.totals[language.name]
            tokens = totals.input_tokens, totals.output_tokens
            each_right = sum(tokens) / totals.right if totals.right else None
            rows.append([model.respondent.label, language.title, *tokens, each_right])
    return Table(["tokens", "", "input", "output", "for each right answer"], rows)


def _agreement_table(study: Study, title: str, found: dict[str, ByLanguage]) -> Table:
    rows: list[list[str | float | None]] = [
        [label, language.title, _ranged(agreement.share, agreement.interval), agreement.kappa]
        for label, each in found.items()
        for language in study.corpus.languages
        if (agreement := each.get(language.name))
    ]
    return Table([title, "", "same answer", "kappa"], rows)


def _answers(study: Study, model: Examined) -> Iterator[dict[str, Any]]:
    for pair, runs in zip(study.pairs, model.marks, strict=True):
        for number, question in enumerate(pair.questions):
            yield {
                "pair": pair.name,
                "id": str(question.id or number + 1),
                "question": question.question,
                "truth": question.answer,
                "heuristic": is_prose(question),
                "given": {
                    language.name: [run[number].sides[side] for run in runs]
                    for side, language in enumerate(study.corpus.languages)
                },
            }


def _answers_table(study: Study, model: Examined) -> Table:
    def cell(marks: Sequence[Any]) -> str:
        texts = (
            "right" if mark.right else f"wrong: {mark.answer}" if mark.answer else "no answer"
            for mark in marks
        )
        return " | ".join(shortened(text, _ANSWER_CHARACTERS) for text in dict.fromkeys(texts))

    rows = [
        [
            f"{each['pair']} {each['id']}",
            shortened(str(each["truth"]), _ANSWER_CHARACTERS),
            *map(cell, each["given"].values()),
        ]
        for each in _answers(study, model)
    ]
    titles = [language.title for language in study.corpus.languages]
    return Table([model.respondent.label, "truth", *titles], rows)


def _prose_count(study: Study) -> int:
    return sum(is_prose(question) for pair in study.pairs for question in pair.questions)


def _warnings(study: Study) -> Iterator[str]:
    if prose := _prose_count(study):
        yield (
            f"The truth is prose for {counted(prose, 'question')}. Prose is graded by shared "
            "words, which is a heuristic, and has no part in a verdict."
        )
    for model in study.models:
        yield from model.respondent.warnings()
        for language in study.corpus.languages:
            if (totals := model.findings.totals[language.name]).unanswered:
                yield (
                    f"{model.respondent.label}: {totals.unanswered:,} of {totals.replies:,} "
                    f"replies about {language.title} gave no final answer, and count as wrong."
                )
            if totals.wrong_without_label:
                yield (
                    f"{model.respondent.label}: {totals.wrong_without_label:,} of the wrong "
                    f"replies about {language.title} had no `Answer:` line, so were compared whole."
                )


def _notes(model: Examined) -> Iterator[str]:
    respondent = model.respondent
    yield from respondent.notes()
    yield f"{respondent.label}: evaluation {respondent.stored.evaluation.id}."
    if respondent.order.samples > 1 and not respondent.order.sampling.temperature:
        yield (
            f"{respondent.label}: at temperature 0, runs differ only by the server's own noise. "
            "--temperature samples the model."
        )


def _ranged(value: float, interval: Interval | None, sign: str = "") -> str:
    reach = f"{interval[0]:{sign}.3f} to {interval[1]:{sign}.3f}" if interval else "not defined"
    return f"{value:{sign}.3f} ({reach})"
