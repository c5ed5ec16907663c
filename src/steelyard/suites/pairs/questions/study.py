"""Asks models about a corpus: the work behind `steelyard pairs questions`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.engine.beginning import RunOptions
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.llm.replies import Reply
from steelyard.suites.pairs.asking import Panel, Respondent, Survey, evaluated
from steelyard.suites.pairs.corpus import Corpus, Pair
from steelyard.suites.pairs.questions.benchmark import (
    Findings,
    Marked,
    Runs,
    Said,
    questions_benchmark,
)
from steelyard.suites.pairs.questions.prompts import prompt_for


class Examined(Struct, frozen=True):
    """One model."""

    respondent: Respondent
    findings: Findings
    marks: list[Runs]
    """For each pair."""


class Study(Struct, frozen=True):
    corpus: Corpus
    """With the pairs that have questions."""
    equivalent: list[bool]
    """For each pair, whether it is known to be."""
    models: list[Examined]


def with_questions(corpus: Corpus) -> Corpus:
    if not (pairs := [pair for pair in corpus.pairs if pair.questions]):
        raise InputError(
            f"No pair in {corpus.folder} has a question. Add `questions` to its manifest."
        )
    for pair in pairs:
        if problem := pair.sides[0].problem or pair.sides[1].problem:
            raise InputError(f"The pair {pair.name} has questions, but lacks a side. {problem}")
    return replace(corpus, pairs=pairs)


def survey_of(pairs: Sequence[Pair]) -> Survey:
    prompts = [
        [prompt_for(side.text or "", q.question) for q in pair.questions for side in pair.sides]
        for pair in pairs
    ]
    return Survey(prompts, _by_question)


@contextmanager
def studied(
    corpus: Corpus, verdicts: Mapping[str, str], panel: Panel, venue: Venue, options: RunOptions
) -> Iterator[Study]:
    """The models' runs are finished only when the block succeeds."""
    benchmark = store_benchmark(questions_benchmark(corpus), venue.home.artifacts)
    equivalent = [verdicts.get(pair.name) == "equivalent" for pair in corpus.pairs]
    # Marking is far quicker than any model, so more workers would only take time to start.
    options = replace(options, workers=1)
    with evaluated(venue, benchmark, panel, survey_of(corpus.pairs), options) as respondents:
        yield Study(corpus, equivalent, [_examined(venue, each) for each in respondents])


def _by_question(_position: int, replies: Sequence[Reply]) -> Any:
    said = [
        Said(r.text, r.finish == "length", r.usage.input_tokens, r.usage.output_tokens)
        for r in replies
    ]
    return msgspec.to_builtins(list(zip(said[::2], said[1::2], strict=True)))


def _examined(venue: Venue, respondent: Respondent) -> Examined:
    stored, runs = respondent.stored, respondent.order.samples
    assert stored.evaluation.summary
    marks = venue.evidence(stored, list[Marked])
    return Examined(
        respondent,
        msgspec.convert(stored.evaluation.summary.annotations, Findings),
        [marks[start : start + runs] for start in range(0, len(marks), runs)],
    )
