"""Checks a corpus on the engine, and recalls earlier checks. The engine loads on first use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct, field

from steelyard.core.dataset import Item
from steelyard.core.digests import digest_json
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import to_json
from steelyard.core.versions import name_from
from steelyard.process.sandbox import SandboxMode, require
from steelyard.store.toolchain_files import read_toolchains
from steelyard.suites.pairs.corpus import Corpus, Pair
from steelyard.suites.pairs.equivalence.verdicts import Finding, Rule, content_key

if TYPE_CHECKING:
    from steelyard.engine.venue import Venue

_CANDIDATE = "checked-pairs"


class CheckOptions(Struct, frozen=True, kw_only=True):
    rule: Rule = field(default_factory=Rule)
    toolchains: Sequence[Path] = ()
    sandbox: SandboxMode = "on"
    workers: int | None = None
    show_progress: Callable[[int, int], None] = lambda finished, total: None


class Checked(NamedTuple):
    evaluation: Evaluation
    findings: dict[str, Finding]
    """By the pair's name."""

    @property
    def verdicts(self) -> dict[str, str]:
        return {name: finding.verdict for name, finding in self.findings.items()}


def check_pairs(venue: "Venue", corpus: Corpus, options: CheckOptions | None = None) -> Checked:
    from steelyard.engine.beginning import Recorded, RunOptions
    from steelyard.engine.publish import store_benchmark
    from steelyard.suites.pairs.equipment import Tools
    from steelyard.suites.pairs.equivalence.benchmark import check_benchmark
    from steelyard.suites.pairs.equivalence.interface import interface_of

    options = options or CheckOptions()
    if venue.is_here:
        require(options.sandbox)
    for language in corpus.languages:
        interface_of(language)  # a faulty profile is bad input, not a failing evaluator
    toolchains = read_toolchains(venue.home, corpus.folder, options.toolchains)
    tools = Tools(corpus.languages, toolchains.by_name, options.sandbox)
    items = [
        Item(repr(pair.name)[1:-1] or "-", _given(pair), tags=pair.category or ())
        for pair in corpus.pairs
    ]
    answers = [to_json({"key": _key(corpus, pair), "sides": pair.sides}) for pair in corpus.pairs]
    benchmark = check_benchmark(name_from(f"{corpus.name}-check"), items, options.rule)
    stored, _ = venue.evaluate(
        store_benchmark(benchmark, venue.home.artifacts),
        Recorded(_CANDIDATE, digest_json(answers), 1, lambda: enumerate(map(Answer, answers))),
        RunOptions(
            workers=options.workers,
            settings=msgspec.to_builtins(tools),
            folders=tools.folders,
            show_progress=options.show_progress,
        ),
    )
    findings = venue.evidence(stored, Finding)
    names = (pair.name for pair in corpus.pairs)
    return Checked(stored.evaluation, dict(zip(names, findings, strict=True)))


def known_verdicts(venue: "Venue", corpus: Corpus) -> dict[str, str]:
    """By name, for the pairs that were checked just as they are. It builds nothing.

    The newest check counts, except that a difference stands: other inputs do not disprove it.
    """
    known: dict[str, str] = {}
    for summary in venue.summaries(_CANDIDATE):
        for key, verdict in summary.evidence.get("verdicts", {}).items():
            if key not in known or verdict == "different":
                known[key] = verdict
    return {pair.name: known[key] for pair in corpus.pairs if (key := _key(corpus, pair)) in known}


def _given(pair: Pair) -> Any:
    return msgspec.to_builtins({"calls": pair.calls, "stdin": pair.stdin})


def _key(corpus: Corpus, pair: Pair) -> str:
    sides = zip(corpus.languages, pair.sides, strict=True)
    return content_key(_given(pair), [(language.name, side.text) for language, side in sides])
