"""Static measures as a benchmark: an item is a pair's name, and its answer is the two programs."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from math import log
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Benchmark, Metric
from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import PlatformError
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
from steelyard.suites.pairs.corpus import Corpus, Side, tidied
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.static.analysis import analyse
from steelyard.suites.pairs.static.factors import Tables
from steelyard.suites.pairs.static.results import (
    COMPILES,
    COMPRESSED,
    MODEL_TOKENS,
    OVERALL,
    Aggregate,
    Problem,
    Scores,
    has_ratio,
    ratio_of,
)
from steelyard.suites.pairs.static.scoring import Scorer
from steelyard.suites.pairs.static.tokenizer import count_model_tokens

REVISION = 2
"""It rises when a measure changes, so that earlier baselines are refused."""

_RAW_DEFLATE = -15  # without a header, which would pull small programs' ratios towards 1


class Rule(Struct, frozen=True, kw_only=True):
    """The benchmark's protocol."""

    languages: tuple[Language, Language]
    metrics: list[str]
    aggregate: Aggregate
    tokenizer: str | None = None
    """Its digest."""
    compilers: list[dict[str, Any]] | None = None
    """Their versions, if the programs are to be compiled."""

    @property
    def measures(self) -> list[str]:
        asked = {COMPRESSED: True, MODEL_TOKENS: self.tokenizer, COMPILES: self.compilers}
        return [*self.metrics, *filter(asked.get, asked)]


class Sources(Struct, frozen=True):
    """An answer."""

    sides: tuple[Side, Side]
    equivalent: bool


class Measured(Struct, frozen=True, kw_only=True):
    """A trial's evidence."""

    equivalent: bool
    scores: Scores = {}
    problems: list[Problem] = []
    fired: list[str] = []
    """For each side, a 1 or a 0 for each of its language's detectors."""


def static_benchmark(corpus: Corpus, rule: Rule) -> Benchmark:
    items = [Item(pair.item_id, None, tags=pair.category or ()) for pair in corpus.pairs]
    name = name_from(f"{corpus.name}-static")
    paired = [Metric(m, "higher", m, partial=True) for m in rule.measures if m != COMPILES]
    resampled = [OVERALL] * bool(rule.metrics) + [COMPILES] * bool(rule.compilers)
    return Benchmark(
        name=name,
        dataset=Dataset(name, items),
        evaluator=measure_pair,
        reducer=average_ratios,
        protocol=msgspec.to_builtins(rule),
        metrics=[*paired, *(Metric(each, "higher") for each in resampled)],
    )


class _Instruments:
    def __init__(self, context: Context) -> None:
        self.context, self.rule = context, msgspec.convert(context.protocol, Rule)
        self._tables = [Tables(language) for language in self.rule.languages]
        self._detectors = [list(each.detectors_of(self.rule.metrics)) for each in self._tables]
        # A pair's repeats come one after another, and need not build again.
        self._compiler_message = lru_cache(4)(self._compile)

    def measure(self, sources: Sources) -> Measured:
        rule, sides = self.rule, sources.sides
        texts = [side.text for side in sides if side.text is not None]
        if len(texts) < len(sides):
            unread = self._problems("unreadable", sides, [side.problem for side in sides])
            return Measured(equivalent=False, problems=unread)
        first, second = scorers = list(map(Scorer, self._tables, texts))
        if any(refusals := [each.parsed.refusal for each in scorers]):
            return Measured(
                equivalent=False, problems=self._problems("unreadable", sides, refusals)
            )
        both = first.scores(rule.metrics, second), second.scores(rule.metrics, first)
        problems = self._problems("unparsable", sides, [each.parsed.error for each in scorers])
        messages = [self._compiler_message(*each) for each in enumerate(texts) if rule.compilers]
        for number, (scores, text) in enumerate(zip(both, map(tidied, texts), strict=True)):
            scores[COMPRESSED] = len(zlib.compress(text.encode(), 9, _RAW_DEFLATE))
            if rule.tokenizer:
                scores[MODEL_TOKENS] = count_model_tokens(rule.tokenizer, text)
            if messages:
                scores[COMPILES] = int(messages[number] is None)
        return Measured(
            equivalent=sources.equivalent,
            scores={name: (both[0][name], both[1][name]) for name in rule.measures},
            problems=problems + self._problems("uncompilable", sides, messages),
            fired=[
                "".join("01"[each in scorer.fired] for each in detectors)
                for scorer, detectors in zip(scorers, self._detectors, strict=True)
            ],
        )

    def _problems(
        self, kind: Any, sides: Sequence[Side], reasons: Sequence[str | None]
    ) -> list[Problem]:
        return [
            Problem(kind, language.name, side.file, reason)
            for language, side, reason in zip(self.rule.languages, sides, reasons, strict=False)
            if reason is not None
        ]

    def _compile(self, side: int, text: str) -> str | None:
        from steelyard.process.building import Lacking
        from steelyard.suites.pairs.equipment import equipped

        workshop, languages = equipped(self.context.settings)
        try:
            return workshop.compiles(languages[side], text)
        except Lacking as error:
            raise PlatformError(
                f"{self.rule.languages[side].title} cannot be built: {error}"
            ) from None


_latest: list[_Instruments] = []


def _instruments(context: Context) -> _Instruments:
    """A worker reads the tables once for a whole evaluation."""
    if not _latest or _latest[0].context is not context:
        _latest[:] = [_Instruments(context)]
    return _latest[0]


@Declaration(revision=REVISION)
def measure_pair(request: EvaluationInput) -> ItemResult:
    """A figure is the logarithm of a ratio, or the ratio where those are averaged as they are."""
    instruments = _instruments(request.context)
    measured = instruments.measure(msgspec.convert(request.candidate.value, Sources))
    rule, figures = instruments.rule, {}
    for name, scores in measured.scores.items():
        if rule.aggregate == "arithmetic" and name in rule.metrics:
            figures[name] = ratio_of(name, scores)
        elif has_ratio(scores) and name != COMPILES:
            figures[name] = log(ratio_of(name, scores))
    outcome = measured.problems[0].kind if measured.problems else "measured"
    return ItemResult(outcome=outcome, metrics=figures, evidence=msgspec.to_builtins(measured))


@Declaration(needs=Needs(timeout_s=None), revision=1)
def average_ratios(request: ReductionInput) -> Summary:
    """The evidence is an `Analysis`."""
    rule = msgspec.convert(request.context.protocol, Rule)
    # By position, as a resample holds some pairs twice.
    pairs = {
        str(number): msgspec.convert(item.result.evidence, Measured)
        for number, item in enumerate(outcomes(request))
    }
    analysis = analyse(
        {name: each.scores for name, each in pairs.items()},
        rule.aggregate,
        {name for name, each in pairs.items() if each.equivalent},
        (rule.languages[0].name, rule.languages[1].name),
    )
    found = analysis.estimates
    return Summary(
        metrics={name: each.ratio for name, each in found.items()},
        annotations={"intervals": {name: each.interval for name, each in found.items()}},
        evidence=msgspec.to_builtins(analysis),
    )
