"""Checks a corpus on the engine, and recalls earlier checks."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.digests import digest_json
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import to_json
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.process.sandbox import require
from steelyard.suites.pairs.corpus import Corpus, Pair
from steelyard.suites.pairs.equivalence.interface import interface_of
from steelyard.suites.pairs.equivalence.verdicts import Finding, Rule, content_key, tools_key
from steelyard.suites.pairs.tools import ToolChoice

_CANDIDATE = "checked-pairs"


class Checked(NamedTuple):
    evaluation: Evaluation
    findings: dict[str, Finding]
    """By the pair's name."""

    @property
    def verdicts(self) -> dict[str, str]:
        return {name: finding.verdict for name, finding in self.findings.items()}


def check_pairs(
    venue: Venue, corpus: Corpus, rule: Rule, choice: ToolChoice, options: RunOptions
) -> Checked:
    if venue.is_here:
        require(choice.sandbox)
    from steelyard.suites.pairs.equivalence.benchmark import check_benchmark  # it needs Linux

    for language in corpus.languages:
        interface_of(language)  # a faulty profile is bad input, not a failing evaluator
    items = [Item(pair.item_id, _given(pair), tags=pair.category or ()) for pair in corpus.pairs]
    answers = [to_json({"key": _key(corpus, pair), "sides": pair.sides}) for pair in corpus.pairs]
    benchmark = check_benchmark(name_from(f"{corpus.name}-check"), items, rule)
    stored, _ = venue.evaluate(
        store_benchmark(benchmark, venue.home.artifacts),
        Recorded(_CANDIDATE, digest_json(answers), 1, lambda: enumerate(map(Answer, answers))),
        choice.tools(corpus.languages, corpus.folder, venue.home).given_to(options),
    )
    findings = venue.evidence(stored, Finding)
    names = (pair.name for pair in corpus.pairs)
    return Checked(stored.evaluation, dict(zip(names, findings, strict=True)))


def verdicts_of(
    venue: Venue, corpus: Corpus, choice: ToolChoice, checking: RunOptions | None = None
) -> dict[str, str]:
    """By name, for the pairs that were checked just as they are, with the tools of today.

    With `checking`, all are checked first. The newest check counts, except that a difference
    stands: other inputs do not disprove it.
    """
    fresh = check_pairs(venue, corpus, Rule(), choice, checking).verdicts if checking else {}
    known: dict[str, str] = {}
    for summary in venue.summaries(_CANDIDATE):
        for key, verdict in summary.evidence.get("verdicts", {}).items():
            if key not in known or verdict == "different":
                known[key] = verdict
    keys = {pair.name: _key(corpus, pair) for pair in corpus.pairs} if known else {}
    if {key.partition("/")[0] for key in known}.isdisjoint(keys.values()):
        return fresh
    # Only their versions are asked for, so a machine without a sandbox will do.
    tools = replace(choice, sandbox="none").tools(corpus.languages, corpus.folder, venue.home)
    today = tools_key(corpus.languages, tools.versions(venue)[0])
    found = {name: known.get(f"{key}/{today}") for name, key in keys.items()}
    return fresh | {name: verdict for name, verdict in found.items() if verdict}


def _given(pair: Pair) -> Any:
    return msgspec.to_builtins({"calls": pair.calls, "stdin": pair.stdin})


def _key(corpus: Corpus, pair: Pair) -> str:
    sides = zip(corpus.languages, pair.sides, strict=True)
    return content_key(_given(pair), [(language.name, side.text) for language, side in sides])
