"""What a comprehension study found."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, compress
from typing import Any, NamedTuple

from steelyard.core.wording import counted, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.stats.agreement import Agreement, across_runs, between_models
from steelyard.suites.pairs.leads import leaders, ranged
from steelyard.suites.pairs.questions.agreeing import agreement_of
from steelyard.suites.pairs.questions.benchmark import Accuracy, exact_accuracy
from steelyard.suites.pairs.questions.grading import is_prose
from steelyard.suites.pairs.questions.study import Examined, Study

_INCONCLUSIVE = "inconclusive"
_ANSWER_CHARACTERS = 40
_NOTE = "Each pair weighs the same. Intervals, in brackets, are 95% and over pairs."

ByLanguage = dict[str, Agreement]


class _Claim(NamedTuple):
    accuracy: Accuracy | None
    """On the equivalent pairs, without prose."""
    verdict: str
    """The name of the language that is ahead, or `inconclusive`."""


def questions_report(study: Study, *, every_answer: bool = False) -> Report:
    first, second = study.corpus.languages
    labels = [model.respondent.label for model in study.models]
    claims = _claims(study)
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
            *(_accuracy_table(study, *each) for each in zip(study.models, claims, strict=True)),
            _tokens_table(study),
            _agreement_table(study, "across runs", dict(zip(labels, consistency, strict=True))),
            _agreement_table(
                study, "across models", {" and ".join(two): each for two, each in between.items()}
            ),
        ],
        warnings=list(_warnings(study)),
        notes=[_NOTE, *(note for model in study.models for note in _notes(model))],
        document={
            "languages": [first.name, second.name],
            "pairs": overall.pairs,
            "questions": overall.questions,
            "heuristic_questions": _prose_count(study),
            "runs": runs,
            "models": [
                {
                    **model.respondent.document(),
                    "verdict": claim.verdict,
                    "on_equivalent_pairs": claim.accuracy,
                    "consistency": steady or None,
                    "answers": list(_answers(study, model)),
                }
                for model, claim, steady in zip(study.models, claims, consistency, strict=True)
            ],
            "agreement": [{"models": two, "languages": each} for two, each in between.items()],
        },
    )


def _claims(study: Study) -> list[_Claim]:
    names = [language.name for language in study.corpus.languages]
    found = [exact_accuracy(list(compress(m.marks, study.equivalent)), names) for m in study.models]
    gaps = [(each.difference_interval, each.p) if each else (None, None) for each in found]
    ahead = leaders(gaps, names)
    return [_Claim(each, name or _INCONCLUSIVE) for each, name in zip(found, ahead, strict=True)]


def _by_language(
    study: Study, measure: Callable[..., Agreement | None], *models: Examined
) -> ByLanguage:
    return {
        language.name: found
        for side, language in enumerate(study.corpus.languages)
        if (found := agreement_of(measure, side, *(model.marks for model in models)))
    }


def _accuracy_table(study: Study, model: Examined, claim: _Claim) -> Table:
    findings, languages, verdict = model.findings, study.corpus.languages, claim.verdict
    ahead = next((f"{each.title} ahead" for each in languages if each.name == verdict), verdict)

    def row(name: str, accuracy: Accuracy, remark: str = "") -> list[str | float | None]:
        shares = (ranged(accuracy.shares[e.name], accuracy.intervals[e.name]) for e in languages)
        difference = ranged(accuracy.difference, accuracy.difference_interval, "+")
        return [name, accuracy.questions, *shares, difference, remark]

    has_prose = _prose_count(study) > 0
    rows = [row("all questions", findings.overall, "heuristic" if has_prose else "")]
    if has_prose and findings.without_prose:
        rows.append(row("without prose", findings.without_prose))
    if len(findings.categories) > 1:
        rows += [row(f"  {name}", each) for name, each in findings.categories.items()]
    if claim.accuracy:
        rows.append(row("on equivalent pairs", claim.accuracy, ahead))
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
        [label, language.title, ranged(agreement.share, agreement.interval), agreement.kappa]
        for label, each in found.items()
        for language in study.corpus.languages
        if (agreement := each.get(language.name))
    ]
    return Table([title, "", "same answer", "kappa"], rows)


def _answers(study: Study, model: Examined) -> Iterator[dict[str, Any]]:
    for pair, runs in zip(study.corpus.pairs, model.marks, strict=True):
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
    return sum(is_prose(question) for pair in study.corpus.pairs for question in pair.questions)


def _warnings(study: Study) -> Iterator[str]:
    if not any(study.equivalent):
        yield (
            "Every figure is descriptive, as no pair is known to be equivalent. "
            "To find out, add --check, or run `steelyard pairs check` first."
        )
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
