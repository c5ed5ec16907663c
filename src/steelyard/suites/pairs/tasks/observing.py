"""Builds the programs of one task, and watches what they do with its cases."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from msgspec import Struct

from steelyard.process.building import BuildFailed
from steelyard.suites.pairs.calling import CRASH, MISSING, WRONG_ARGUMENTS, Outcome, Program
from steelyard.suites.pairs.driver import Function
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tasks.manifest import Tests
from steelyard.suites.pairs.tasks.matching import matches
from steelyard.suites.pairs.workshop import Workshop

_CLOCK_TICK_S = 1.02


class Observed(Struct, kw_only=True):
    code: str
    problem: str | None = None
    """Why it could not be called at all."""
    outcomes: Sequence[Outcome] = ()
    """One for each case."""
    effects: Sequence[str] = ()


def observe(
    workshop: Workshop,
    programs: Sequence[tuple[Language, str]],
    tests: Tests,
    limit_s: float,
    *,
    for_effects: bool,
) -> list[Observed]:
    inputs = [case.input for case in tests.test_cases]
    function = Function(tests.expected_signature.function_name, len(inputs[0]))
    found = [Observed(code=code) for _, code in programs]
    loaded: list[tuple[Observed, Program]] = []
    with ExitStack() as builds:
        for observed, (language, code) in zip(found, programs, strict=True):
            try:
                if not code:
                    raise BuildFailed("the reply holds no code")
                program = builds.enter_context(workshop.built(language, code, [function]))
            except BuildFailed as error:
                observed.problem = str(error)
                continue
            observed.outcomes = program.call_each(function, inputs, limit_s)
            observed.problem = _why_not_loaded(observed.outcomes[0], function)
            if not observed.problem:
                loaded.append((observed, program))
        if for_effects and loaded:
            time.sleep(_CLOCK_TICK_S)  # so that a clock in whole seconds reads otherwise
            for observed, program in loaded:
                effects = _effects(program, function, inputs, observed.outcomes, limit_s)
                observed.effects = sorted(set(effects))
    return found


def _why_not_loaded(first: Outcome, function: Function) -> str | None:
    """What a compiler refuses, an interpreter finds only as it loads the program."""
    if first.stopped == MISSING:
        return f"it has no function {function.name}"
    if first.loaded or first.stopped == WRONG_ARGUMENTS:
        return None
    why = first.detail or first.stopped or ""
    return why if why.startswith("loading") else f"loading it stopped ({why})"


def _effects(
    program: Program,
    function: Function,
    inputs: Sequence[list[Any]],
    first: Sequence[Outcome],
    limit_s: float,
) -> Iterator[str]:
    """Calls it again in a fresh process: in the same order, and then backwards."""
    ended = [number for number, outcome in enumerate(first) if not outcome.stopped]
    order = [inputs[number] for number in (*ended, *reversed(ended))]
    later = program.call_each(function, order, limit_s) if order else []
    again, backwards = later[: len(ended)], later[len(ended) :]
    if _differ([first[number] for number in ended], again):
        yield "varies"
    elif _differ(again, backwards[::-1]):
        yield "state"
    for outcome in *first, *later:
        yield from outcome.effects
        # A runtime may report there what a call raised.
        if outcome.printed or (outcome.logged and not (outcome.raised or outcome.stopped)):
            yield "prints"
        if outcome.changed:
            yield "mut"


def _differ(some: Sequence[Outcome], others: Sequence[Outcome]) -> bool:
    """The order of a map's keys is no difference. Nor is a limit, which a call may barely meet."""

    def result(outcome: Outcome) -> list[Any]:
        return [outcome.value, outcome.raised and outcome.raised.type, outcome.stopped]

    return any(
        not matches(result(a), result(b))
        for a, b in zip(some, others, strict=True)
        if {a.stopped, b.stopped} <= {None, CRASH}
    )
