"""Measures a corpus: the work behind `steelyard pairs run`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError, UnsupportedError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import to_json
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.provenance import commit_of
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.process.sandbox import SandboxMode
from steelyard.store.toolchain_files import read_toolchains
from steelyard.suites.pairs.corpus import BUNDLED, Corpus, Pair
from steelyard.suites.pairs.equivalence import CheckOptions, check_pairs, known_verdicts
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.static.benchmark import (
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

Progress = Callable[[int, int], None]


class StaticRequest(Struct, frozen=True, kw_only=True):
    corpus: Corpus
    categories: Sequence[str] = ()
    aggregate: Aggregate = "geometric"
    runs: int = 1
    tokenizer: str | None = None
    compile: bool = False
    check: bool = False
    toolchains: Sequence[Path] = ()
    sandbox: SandboxMode = "on"
    baseline: Results | None = None
    threshold: float = 0.05
    workers: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < 1:
            raise InputError(f"--threshold is {self.threshold}. Give a share from 0 to below 1.")


class Ran(NamedTuple):
    results: Results
    tables: Sequence[Tables]
    findings: Findings | None


def run_static(request: StaticRequest, venue: Venue, show_progress: Progress) -> Ran:
    corpus, asked = chosen(request.corpus, request.categories)
    tables = [Tables(language) for language in corpus.languages]
    not_available = {
        metric: f"there is no factor table for {' or '.join(lacking)}"
        for metric in asked
        if (lacking := [each.language.title for each in tables if metric not in each.metrics])
    }
    compilers, compiling = _compilers(request, venue) if request.compile else (None, RunOptions())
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
    if request.check:
        checking = CheckOptions(
            toolchains=request.toolchains,
            sandbox=request.sandbox,
            workers=request.workers,
            show_progress=show_progress,
        )
        check_pairs(venue, corpus, checking)
    verdicts = known_verdicts(venue, corpus)
    source = {} if corpus.folder == BUNDLED else commit_of(str(corpus.folder)) or {}
    options = replace(
        compiling,
        workers=request.workers,
        repeats=request.runs,
        provenance={"corpus": source, "tokenizer": request.tokenizer},
        show_progress=show_progress,
    )
    evaluation, measured = _evaluated(venue, corpus, rule, verdicts, options)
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
    return {n: digest_json(msgspec.to_builtins(content.get(n)))[:16] for n in rule.measures}


def _compilers(request: StaticRequest, venue: Venue) -> tuple[list[dict[str, Any]], RunOptions]:
    """Their versions, and the settings that a worker compiles with."""
    from steelyard.suites.pairs.equipment import Tools, versions_of

    languages = request.corpus.languages
    toolchains = read_toolchains(venue.home, request.corpus.folder, request.toolchains)
    tools, versions = Tools(languages, toolchains.by_name, request.sandbox), []
    for language, found in zip(
        languages, venue.on_a_worker(versions_of, tools, tools.folders)[0], strict=True
    ):
        if isinstance(found, str):
            raise UnsupportedError(
                f"--compile cannot build {language.title}: {found}. "
                "Provide it, or leave --compile out."
            )
        versions.append(found)
    return versions, RunOptions(settings=msgspec.to_builtins(tools), folders=tools.folders)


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
