"""Whether the first language has lost ground since a baseline. The measures have no noise."""

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.suites.pairs.static.analysis import estimates
from steelyard.suites.pairs.static.factors import METRICS
from steelyard.suites.pairs.static.results import (
    COMPILES,
    EQUIVALENT,
    Aggregate,
    Results,
    has_ratio,
)

_ROUNDING = 1e-9


class Change(Struct, frozen=True):
    baseline: float
    now: float
    """Over the baseline's pairs, so that new ones can neither cause a fall nor hide one."""
    regressed: bool


class Findings(Struct, frozen=True, kw_only=True):
    passed: bool
    threshold: float
    changes: dict[str, Change]
    missing_metrics: list[str]
    missing_pairs: dict[str, str]
    """With what became of each."""


def check_comparable(
    baseline: Results, languages: tuple[str, str], aggregate: Aggregate, rules: dict[str, str]
) -> None:
    if not baseline.estimates:
        raise InputError("The baseline holds no figure, so nothing could fail. Write a new one.")
    if baseline.languages != languages:
        wanted = ",".join(baseline.languages)
        raise InputError(f"The baseline compares other languages. Give --languages {wanted}.")
    if baseline.aggregate != aggregate:
        raise InputError(f"The baseline averages otherwise. Give --aggregate {baseline.aggregate}.")
    if changed := [name for name, rule in rules.items() if baseline.rules.get(name, rule) != rule]:
        raise InputError(
            f"The baseline measured {listed(changed)} with other factor tables or another "
            "tokenizer. Use the same, or write a new baseline."
        )


def compare_results(baseline: Results, results: Results, threshold: float) -> Findings:
    programs, missing_pairs, shared = {each.name: each for each in results.programs}, {}, {}
    for old in baseline.programs:
        if (new := programs.get(old.name)) is None:
            missing_pairs[old.name] = "is not in this run"
            continue
        shared[old.name] = {
            name: new.scores[name]
            for name, scores in old.scores.items()
            if name in new.scores and _is_averaged(name, scores, baseline.aggregate)
        }
        had = (name for name, scores in old.scores.items() if has_ratio(scores))
        if lost := [n for n in had if n in results.rules and not has_ratio(new.scores.get(n))]:
            missing_pairs[old.name] = f"no longer has a ratio for {listed(lost, 3)}"
        elif old.verdict == EQUIVALENT and new.verdict != EQUIVALENT:
            way_on = " (add --check)" if new.verdict == "unchecked" else ""
            missing_pairs[old.name] = f"was equivalent, and is now {new.verdict}{way_on}"
    now, changes = estimates(shared, results.aggregate), {}
    for name, before in baseline.estimates.items():
        if after := now.get(name):
            fell = after.ratio < before.ratio * (1 - threshold - _ROUNDING)
            changes[name] = Change(before.ratio, after.ratio, fell)
    missing_metrics = [name for name in baseline.estimates if name not in now]
    regressed = any(change.regressed for change in changes.values())
    return Findings(
        passed=not (regressed or missing_metrics or missing_pairs),
        threshold=threshold,
        changes=changes,
        missing_metrics=missing_metrics,
        missing_pairs=missing_pairs,
    )


def _is_averaged(name: str, scores: tuple[float, float], aggregate: Aggregate) -> bool:
    """A pair that gains a ratio is as new to that mean as one that was added."""
    return has_ratio(scores) or name == COMPILES or (aggregate == "arithmetic" and name in METRICS)
