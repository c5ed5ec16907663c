"""Measures a corpus: the work behind `steelyard pairs run`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import to_json
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.provenance import commit_of
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.suites.pairs.corpus import BUNDLED, Corpus, Pair
from steelyard.suites.pairs.equivalence.checking import verdicts_of
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.static.benchmark import (
    REVISION,
    Measured,
    Rule,
    Sources,
    static_benchmark,
)
from steelyard.suites.pairs.static.choosing import chosen
from steelyard.suites.pairs.static.factors import Tables
from steelyard.suites.pairs.static.gate import Findings, check_comparable, compare_results
from steelyard.suites.pairs.static.results import (
    COMPILES,
    EQUIVALENT,
    MODEL_TOKENS,
    SCHEMA,
    Aggregate,
    Analysis,
    DeadDetector,
    ProgramResult,
    Results,
    ratio_of,
)
from steelyard.suites.pairs.static.tokenizer import store_tokenizer
from steelyard.suites.pairs.tools import ToolChoice


class StaticRequest(Struct, frozen=True, kw_only=True):
    corpus: Corpus
    categories: Sequence[str] = ()
    aggregate: Aggregate = "geometric"
    runs: int = 1
    tokenizer: str | None = None
    compile: bool = False
    check: bool = False
    tools: ToolChoice = ToolChoice()
    baseline: Results | None = None
    threshold: float = 0.05

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < 1:
            raise InputError(f"--threshold is {self.threshold}. Give a share from 0 to below 1.")


class Ran(NamedTuple):
    results: Results
    tables: Sequence[Tables]
    findings: Findings | None


def run_static(request: StaticRequest, venue: Venue, options: RunOptions) -> Ran:
    corpus, asked = chosen(request.corpus, request.categories)
    tables = [Tables(language) for language in corpus.languages]
    not_available = {
        metric: f"there is no factor table for {' or '.join(lacking)}"
        for metric in asked
        if (lacking := [each.language.title for each in tables if metric not in each.metrics])
    }
    compilers, measuring = None, options
    if request.compile:
        tools = request.tools.tools(corpus.languages, corpus.folder, venue.home)
        compilers, measuring = list(tools.required(venue).values()), tools.given_to(options)
    rule = Rule(
        languages=(_as_scored(corpus.languages[0]), _as_scored(corpus.languages[1])),
        metrics=[metric for metric in asked if metric not in not_available],
        aggregate=request.aggregate,
        tokenizer=store_tokenizer(request.tokenizer, venue.home) if request.tokenizer else None,
        compilers=compilers,
    )
    names, rules = (rule.languages[0].name, rule.languages[1].name), _rules(rule, tables)
    if request.baseline:
        check_comparable(request.baseline, names, request.aggregate, rules)
    verdicts = verdicts_of(venue, corpus, request.tools, options if request.check else None)
    source = {} if corpus.folder == BUNDLED else commit_of(str(corpus.folder)) or {}
    provenance = {"corpus": source, "tokenizer": request.tokenizer}
    measuring = replace(measuring, repeats=request.runs, provenance=provenance)
    evaluation, measured = _evaluated(venue, corpus, rule, verdicts, measuring)
    assert evaluation.summary
    analysis = msgspec.convert(evaluation.summary.evidence, Analysis)
    for name in (name for name in rule.measures if name not in analysis.estimates):
        one_side = "compiles" if name == COMPILES else "scores above 0"
        not_available[name] = f"no pair {one_side} on both sides"
    results = Results(
        **asdict(analysis),
        schema=SCHEMA,
        evaluation=evaluation.id,
        date=evaluation.created,
        commit=source.get("commit"),
        corpus=corpus.name,
        languages=names,
        aggregate=request.aggregate,
        runs=request.runs,
        tokenizer=request.tokenizer,
        rules=rules,
        not_available=not_available,
        dead_detectors=list(_dead_detectors(tables, rule.metrics, measured)),
        programs=[_program(p, m, verdicts) for p, m in zip(corpus.pairs, measured, strict=True)],
    )
    if request.baseline is None:
        return Ran(results, tables, None)
    return Ran(results, tables, compare_results(request.baseline, results, request.threshold))


def _as_scored(language: Language) -> Language:
    """Without what has no say in a score, such as its folder."""
    return Language(
        name=language.name, title=language.title, syntax=language.syntax, factors=language.factors
    )


def _rules(rule: Rule, tables: Sequence[Tables]) -> dict[str, str]:
    content: dict[str, Any] = {MODEL_TOKENS: rule.tokenizer}
    for metric in rule.metrics:
        content[metric] = [(each.language.syntax, each.factors_of(metric)) for each in tables]
    content = msgspec.to_builtins(content)
    return {name: digest_json(REVISION, content.get(name))[:16] for name in rule.measures}


def _evaluated(
    venue: Venue, corpus: Corpus, rule: Rule, verdicts: dict[str, str], options: RunOptions
) -> tuple[Evaluation, list[Measured]]:
    """With the evidence of each pair's first trial."""
    runs = options.repeats
    sources = [to_json(Sources(p.sides, verdicts.get(p.name) == EQUIVALENT)) for p in corpus.pairs]
    candidate = Recorded(
        name_from("-vs-".join(language.name for language in corpus.languages)),
        digest_json(sources),
        runs,
        lambda: enumerate(Answer(each) for each in sources for _ in range(runs)),
    )
    benchmark = store_benchmark(static_benchmark(corpus, rule), venue.home.artifacts)
    stored, _ = venue.evaluate(benchmark, candidate, options)
    return stored.evaluation, venue.evidence(stored, Measured, every=runs)


def _dead_detectors(
    tables: Sequence[Tables], metrics: Sequence[str], measured: Sequence[Measured]
) -> Iterator[DeadDetector]:
    for side, each in enumerate(tables):
        columns = zip(*(pair.fired[side] for pair in measured if pair.fired), strict=True)
        for (detector, served), marks in zip(
            each.detectors_of(metrics).items(), columns, strict=False
        ):
            if "1" not in marks:
                yield DeadDetector(each.language.name, str(detector), served)


def _program(pair: Pair, measured: Measured, verdicts: dict[str, str]) -> ProgramResult:
    return ProgramResult(
        id=pair.id,
        name=pair.name,
        category=pair.category,
        level=pair.level,
        features=pair.features,
        verdict=verdicts.get(pair.name, "unchecked"),
        scores=measured.scores,
        ratios={name: ratio_of(name, scores) for name, scores in measured.scores.items()},
        problems=measured.problems,
    )
