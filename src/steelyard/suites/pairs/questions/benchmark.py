"""Comprehension as a benchmark. An item is a pair, so intervals are over pairs."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.program import Declaration
from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary, outcomes
from steelyard.core.versions import name_from
from steelyard.stats.intervals import Interval, share_interval
from steelyard.suites.pairs.corpus import Corpus, Question
from steelyard.suites.pairs.leads import gap_between
from steelyard.suites.pairs.questions.final_answer import final_answer, has_label
from steelyard.suites.pairs.questions.grading import is_prose, is_right
from steelyard.suites.pairs.questions.prompts import WORDING

_MARGIN = 0.03


class Said(Struct, frozen=True):
    """A reply. A trial's answer holds one for each question and side."""

    text: str
    cut_off: bool
    input_tokens: int
    output_tokens: int


class Mark(Struct, frozen=True):
    answer: str | None
    """None if the reply gave none."""
    right: bool
    labelled: bool
    input_tokens: int
    output_tokens: int


class Marked(Struct, frozen=True):
    """One question in one run. A trial's evidence is a list of these."""

    category: str
    heuristic: bool
    sides: list[Mark]


class Accuracy(Struct, frozen=True, kw_only=True):
    """Of some of the questions. Every pair that has one of them weighs the same."""

    pairs: int
    questions: int
    shares: dict[str, float]
    intervals: dict[str, Interval | None]
    difference: float
    """The first language's minus the second's."""
    difference_interval: Interval | None
    p: float | None


class Totals(Struct, frozen=True, kw_only=True):
    """Of one language, over all runs."""

    replies: int
    right: int
    unanswered: int
    wrong_without_label: int
    """One-line replies, which may be right in substance."""
    input_tokens: int
    output_tokens: int


class Findings(Struct, frozen=True, kw_only=True):
    """A summary's annotations."""

    overall: Accuracy
    without_prose: Accuracy | None
    """None if no question is left."""
    categories: dict[str, Accuracy]
    totals: dict[str, Totals]


Runs = list[list[Marked]]
"""One pair's: for each run, each question."""


def questions_benchmark(corpus: Corpus) -> Benchmark:
    name, languages = name_from(f"{corpus.name}-questions"), [e.name for e in corpus.languages]
    items = [
        Item(
            pair.item_id,
            {
                "programs": [side.text for side in pair.sides],
                "questions": [each.question for each in pair.questions],
            },
            msgspec.to_builtins(pair.questions),
            [f"category={pair.category}"] if pair.category else [],
        )
        for pair in corpus.pairs
    ]
    kinds = sorted({is_prose(each) for pair in corpus.pairs for each in pair.questions})
    metrics = [_metric_of(language, prose) for prose in kinds for language in languages]
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=mark_answers,
        reducer=accuracies,
        protocol={"languages": languages, "wording": WORDING},
        metrics=[Metric(m, "higher", m, margin=_MARGIN, partial=len(kinds) > 1) for m in metrics],
    )


def _metric_of(language: str, prose: bool) -> str:
    """The heuristic's marks stay apart, so that they cannot move an exact figure."""
    return f"prose_overlap_{language}" if prose else f"accuracy_{language}"


@Declaration(revision=4)
def mark_answers(request: EvaluationInput) -> ItemResult:
    questions = msgspec.convert(request.item.reference, list[Question])
    replies = msgspec.convert(request.candidate.value, list[list[Said]])
    marked = [
        Marked(question.category, is_prose(question), [_mark(question, said) for said in sides])
        for question, sides in zip(questions, replies, strict=True)
    ]
    metrics = {
        _metric_of(language, prose): fmean(
            e.sides[side].right for e in marked if e.heuristic == prose
        )
        for prose in sorted({each.heuristic for each in marked})
        for side, language in enumerate(request.context.protocol["languages"])
    }
    return ItemResult(metrics=metrics, evidence=msgspec.to_builtins(marked))


def _mark(question: Question, said: Said) -> Mark:
    answer = final_answer(said.text, cut_off=said.cut_off)
    right = answer is not None and is_right(question, answer)
    return Mark(answer, right, has_label(said.text), said.input_tokens, said.output_tokens)


@Declaration(revision=2)
def accuracies(request: ReductionInput) -> Summary:
    languages = request.context.protocol["languages"]
    evidence: list[Any] = [[t.result.evidence for t in item.trials] for item in outcomes(request)]
    pairs = msgspec.convert(evidence, list[Runs])
    runs = len(pairs[0])
    pooled = [[each for run in pair for each in run] for pair in pairs]
    by_category: defaultdict[str, dict[int, list[Marked]]] = defaultdict(dict)
    for position, pair in enumerate(pooled):
        for each in pair:
            by_category[each.category].setdefault(position, []).append(each)
    findings = Findings(
        overall=_accuracy(pooled, languages, runs),
        without_prose=exact_accuracy(pairs, languages),
        categories={
            name: _accuracy(list(group.values()), languages, runs)
            for name, group in sorted(by_category.items())
            if name
        },
        totals={
            language: _totals([each.sides[side] for pair in pooled for each in pair])
            for side, language in enumerate(languages)
        },
    )
    figures = [item.result.metrics for item in outcomes(request)]
    names = dict.fromkeys(name for each in figures for name in each)
    metrics = {name: fmean(each[name] for each in figures if name in each) for name in names}
    if findings.without_prose:
        metrics["difference"] = findings.without_prose.difference
    return Summary(metrics=metrics, annotations=msgspec.to_builtins(findings))


def exact_accuracy(pairs: Sequence[Runs], languages: Sequence[str]) -> Accuracy | None:
    """Without the questions whose truth is prose. None if no other is left."""
    marks = ([each for run in pair for each in run if not each.heuristic] for pair in pairs)
    exact = list(filter(None, marks))
    return _accuracy(exact, languages, len(pairs[0])) if exact else None


def _accuracy(pairs: Sequence[Sequence[Marked]], languages: Sequence[str], runs: int) -> Accuracy:
    """A pair's runs make one figure, so repeats add no evidence."""
    shares = {
        language: [fmean(each.sides[side].right for each in pair) for pair in pairs]
        for side, language in enumerate(languages)
    }
    difference, interval, p = gap_between(*shares.values())
    return Accuracy(
        pairs=len(pairs),
        questions=sum(map(len, pairs)) // runs,
        shares={language: fmean(each) for language, each in shares.items()},
        intervals={language: share_interval(each) for language, each in shares.items()},
        difference=difference,
        difference_interval=interval,
        p=p,
    )


def _totals(marks: Sequence[Mark]) -> Totals:
    return Totals(
        replies=len(marks),
        right=sum(mark.right for mark in marks),
        unanswered=sum(mark.answer is None for mark in marks),
        wrong_without_label=sum(bool(m.answer) and not (m.right or m.labelled) for m in marks),
        input_tokens=sum(mark.input_tokens for mark in marks),
        output_tokens=sum(mark.output_tokens for mark in marks),
    )
