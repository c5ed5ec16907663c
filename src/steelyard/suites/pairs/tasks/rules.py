"""From what a program did to its score: by the even rule, or by the original, one-sided one."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from msgspec import UNSET, Struct

from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import shortened
from steelyard.suites.pairs.calling import Outcome
from steelyard.suites.pairs.tasks.errors import Errors
from steelyard.suites.pairs.tasks.manifest import Case, Suite, Tests, Weights
from steelyard.suites.pairs.tasks.matching import matches
from steelyard.suites.pairs.tasks.observing import Observed

RuleName = Literal["even", "original"]
Status = Literal["passed", "failed", "impure", "not_built"]

_SHOWN_CHARACTERS = 200
_DETECTION, _QUALITY, _VALID = 0.4, 0.3, 0.3


class Rule(Struct, frozen=True, kw_only=True):
    suite: Suite
    name: RuleName = "even"
    limit_s: float = 5.0
    """For one call."""


class Graded(Struct, frozen=True, kw_only=True):
    score: float
    status: Status
    passed: int = 0
    cases: int
    error_quality: float | None = None
    """The mean over the cases that must be rejected, if there are any."""
    effects: Sequence[str] = ()
    problem: str | None = None
    """The first thing that went wrong."""
    code: str


class _Counts(NamedTuple):
    passed: float
    """The share of all cases."""
    valid: float
    """The share that passed, of those that need no rejection."""
    raised: float | None
    """The share that raised anything, of those that do."""
    quality: float | None


def grade(rule: Rule, tests: Tests, observed: Observed, errors: Errors, is_first: bool) -> Graded:
    """The original rule takes the first language for Calor's side."""
    cases, code = tests.test_cases, observed.code
    if observed.problem:
        problem = observed.problem
        return Graded(score=0.0, status="not_built", cases=len(cases), problem=problem, code=code)
    even = rule.name == "even"
    quality_of = errors.deliberateness if even else errors.original_quality
    results = list(zip(cases, observed.outcomes, strict=True))
    violations = [got for case, got in results if case.expects_contract_violation]
    valid = [_returns(case, got) for case, got in results if not case.expects_contract_violation]

    def quality(got: Outcome) -> float:
        return quality_of(got.raised, code) if got.raised else 0.0

    def passes(case: Case, got: Outcome) -> bool:
        if not case.expects_contract_violation:
            return _returns(case, got)
        # A program that takes no valid input has not told this one apart from any other.
        return bool(quality(got) and (any(valid) or not valid) if even else got.raised)

    failures = [_failure(case, got) for case, got in results if not passes(case, got)]
    passed = len(cases) - len(failures)
    counts = _Counts(
        passed=passed / len(cases),
        valid=fmean(valid) if valid else 1.0,
        raised=fmean(got.raised is not None for got in violations) if violations else None,
        quality=fmean(map(quality, violations)) if violations else None,
    )
    if even:
        score = _even(rule.suite, tests.scoring, counts, pure=not observed.effects)
    else:
        contracts = (0.5 if errors.contract.is_in(code) else 1.0) if is_first else 0.0
        score = _original(rule.suite, tests.scoring, counts, contracts)
    return Graded(
        score=round(score, 12),
        status="failed" if failures else "impure" if even and observed.effects else "passed",
        passed=passed,
        cases=len(cases),
        error_quality=counts.quality,
        effects=observed.effects,
        problem=failures[0] if failures else None,
        code=code,
    )


def _even(suite: Suite, weights: Weights, counts: _Counts, *, pure: bool) -> float:
    if suite == "completion":
        earned = weights.compilation + weights.test_cases * counts.passed
        return earned / (weights.compilation + weights.test_cases)
    if suite == "effects":
        return 0.5 * counts.passed + 0.5 * (counts.passed == 1 and pure)
    if counts.raised is None or counts.quality is None:
        return counts.valid
    return counts.valid * (_VALID + _DETECTION * counts.raised + _QUALITY * counts.quality)


def _original(suite: Suite, weights: Weights, counts: _Counts, contracts: float) -> float:
    if suite == "completion":
        tested = weights.test_cases * counts.passed
        return min(1.0, weights.compilation + tested + weights.contracts * contracts)
    if suite == "effects":
        return 0.5 * counts.passed + 0.5 * (counts.passed == 1)
    raised = 1.0 if counts.raised is None else counts.raised
    return _DETECTION * raised + _QUALITY * (counts.quality or 0.0) + _VALID * counts.valid


def _returns(case: Case, got: Outcome) -> bool:
    if got.raised or got.stopped:
        return False
    return case.expected is UNSET or matches(case.expected, got.value)


def _failure(case: Case, got: Outcome) -> str:
    def shown(value: Any) -> str:
        return shortened(to_json(value), _SHOWN_CHARACTERS)

    did = (
        f"stopped ({got.detail or got.stopped})" if got.stopped else f"returned {shown(got.value)}"
    )
    if got.raised:
        did = f"raised {shortened(f'{got.raised.type}: {got.raised.message}', _SHOWN_CHARACTERS)}"
    due = "a return" if case.expected is UNSET else shown(case.expected)
    due = "a check of its own" if case.expects_contract_violation else due
    return f"{shown(case.input)} {did}; expected {due}"
