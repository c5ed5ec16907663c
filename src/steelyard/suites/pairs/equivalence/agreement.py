"""Whether what two sides made of one input is the same."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import repeat
from math import isclose, isnan
from typing import Any

from steelyard.suites.pairs.calling import BROKEN_TEXT, MISSING, NOT_JSON, WRONG_ARGUMENTS, Outcome
from steelyard.suites.pairs.equivalence.domains import is_exact
from steelyard.suites.pairs.equivalence.interface import Interface

_TOLERANCE = 1e-9
_NEAR_ZERO = 1e-12
_EXACT_IN_A_FLOAT = 1 << 53
_ONE_SPLIT_A_CHARACTER = {(NOT_JSON, BROKEN_TEXT), (None, "")}


class Match(Enum):
    SAME = auto()
    SILENT = auto()
    """Both returned nothing, printed nothing and changed no argument."""
    RAISED = auto()
    """Both did. Languages name their exceptions differently, so any two are alike."""
    DIFFERENT = auto()
    ONE_RAISED = auto()
    ONE_MISSING = auto()
    ONE_EXHAUSTED = auto()
    """One returned, and the other ran out of time, stack or memory, or died."""
    EXHAUSTED = auto()
    """One ran out, and the other did not return either."""
    TOO_LARGE = auto()
    """A result has a whole number that one of the languages has not."""
    TOO_SMALL = auto()
    """Numbers differ, but so near 0 that each may be a rounding error."""
    UNREADABLE = auto()
    """A value has no JSON form, or a side cannot be called."""


def match_of(outcomes: Sequence[Outcome], interfaces: Sequence[Interface]) -> Match:
    first, second = outcomes
    if missing := sum(each.stopped == MISSING for each in outcomes):
        return Match.ONE_MISSING if missing == 1 else Match.UNREADABLE
    if {(each.stopped, each.detail) for each in outcomes} == _ONE_SPLIT_A_CHARACTER:
        return Match.DIFFERENT
    if any(map(_is_unreadable, outcomes, interfaces)):
        return Match.UNREADABLE
    if any(map(_is_exhausted, outcomes, interfaces)):
        returned = any(not (each.stopped or each.raised) for each in outcomes)
        return Match.ONE_EXHAUSTED if returned else Match.EXHAUSTED
    if bool(first.raised) != bool(second.raised):
        return Match.ONE_RAISED
    if not are_alike(first, second, near_zero=0):
        if are_alike(first, second):
            return Match.TOO_SMALL
        exact = (
            is_exact([o.value, o.changed], each.exact_bits) for o in outcomes for each in interfaces
        )
        return Match.DIFFERENT if all(exact) else Match.TOO_LARGE
    if first.raised:
        return Match.RAISED
    shown = first.value is not None or first.printed or _changes(first, second)
    return Match.SAME if shown else Match.SILENT


def are_alike(first: Outcome, second: Outcome, near_zero: float = _NEAR_ZERO) -> bool:
    return (
        (bool(first.raised), bool(first.stopped)) == (bool(second.raised), bool(second.stopped))
        and first.printed.replace("\r\n", "\n") == second.printed.replace("\r\n", "\n")
        and same_value(first.value, second.value, near_zero)
        and same_value(_changes(first, second), _changes(second, first), near_zero)
    )


def _changes(outcome: Outcome, other: Outcome) -> dict[str, Any]:
    """Those that would show in the other too."""
    if outcome.changed is None or other.changed is None:
        return {}
    moved = {*outcome.moved, *other.moved}
    return {at: each for at, each in outcome.changed.items() if at not in moved}


def same_value(first: Any, second: Any, near_zero: float = _NEAR_ZERO) -> bool:
    """JSON does not tell 2 from 2.0, but it does tell true from 1."""
    if type(first) in (int, float) and type(second) in (int, float):
        return _same_number(first, second, near_zero)
    if type(first) is not type(second):
        return False
    if isinstance(first, list):
        return len(first) == len(second) and all(map(same_value, first, second, repeat(near_zero)))
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(
            same_value(first[k], second[k], near_zero) for k in first
        )
    return bool(first == second)


def _same_number(first: float, second: float, near_zero: float) -> bool:
    both = first, second
    if all(type(each) is int or (each % 1 == 0 and abs(each) < _EXACT_IN_A_FLOAT) for each in both):
        return first == second
    try:
        close = isclose(first, second, rel_tol=_TOLERANCE, abs_tol=near_zero)
    except OverflowError:
        return False
    return close or (isnan(first) and isnan(second))


def _is_unreadable(outcome: Outcome, interface: Interface) -> bool:
    said = f"{outcome.raised.type}: {outcome.raised.message}" if outcome.raised else outcome.detail
    return (
        outcome.stopped in (NOT_JSON, WRONG_ARGUMENTS)
        or outcome.detail.startswith("loading")
        or interface.unavailable.is_in(said)
    )


def _is_exhausted(outcome: Outcome, interface: Interface) -> bool:
    if raised := outcome.raised:
        return interface.exhausted.is_in(f"{raised.type}: {raised.message}")
    return bool(outcome.stopped)
