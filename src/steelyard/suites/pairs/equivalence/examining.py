"""From the two sides of a pair to a finding."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from steelyard.core.mutation.constants import constants_in
from steelyard.core.wording import listed, shortened
from steelyard.process.building import BuildFailed, Lacking
from steelyard.suites.pairs.calling import Program
from steelyard.suites.pairs.corpus import Side
from steelyard.suites.pairs.equivalence.outline import MAIN, Outline
from steelyard.suites.pairs.equivalence.searching import Search
from steelyard.suites.pairs.equivalence.subjects import Choice, Given, choose
from steelyard.suites.pairs.equivalence.verdicts import Finding, Rule
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.workshop import Workshop

_LONGEST_MESSAGE = 400


def examine(
    workshop: Workshop, pair: Sequence[tuple[Language, Side]], given: Given, rule: Rule
) -> Finding:
    if problems := [side.problem.rstrip(".") for _, side in pair if side.problem]:
        return Finding(verdict="unverified", reason="; ".join(problems), unread=True)
    # In one order, so that swapping the languages changes nothing.
    is_run = bool(given.stdin or not given.calls)
    sides = [Outline(language, side.text or "", main_is_run=is_run) for language, side in pair]
    sides.sort(key=lambda side: side.language.name)
    if refused := [f"in the {s.title} side, {s.refusal}" for s in sides if s.refusal]:
        return Finding(verdict="unverified", reason="; ".join(refused), unread=True)
    lacks = [_lacking(side, other, given) for side, other in (sides, sides[::-1])]
    gaps = [
        f"the {side.title} side lacks the entry point {listed(names)}"
        for side, names in zip(sides, lacks, strict=True)
        if names
    ]
    finding = _run(workshop, sides, choose(sides, given), rule)
    if gaps and finding.verdict != "different":
        reasons = filter(None, (*gaps, finding.reason))
        finding = replace(finding, verdict="unverified", reason="; ".join(reasons))
    return replace(
        finding,
        flags=[*gaps, *_unlike_counts(*sides)],
        lacks={side.language.name: each for side, each in zip(sides, lacks, strict=True) if each},
    )


def _lacking(side: Outline, other: Outline, given: Given) -> list[str]:
    names = [name for name in other.entries.values() if not side.defines(name)]
    # With `calls`, a main is taken for a demonstration. A script with no function is all main.
    lacks_main = (
        other.has_main and not (side.has_main or side.has_bare_call) and side.structure.functions
    )
    return [*names, MAIN] if lacks_main and not (given.calls or given.stdin) else names


def _unlike_counts(first: Outline, second: Outline) -> Iterator[str]:
    counts = [(len(s.structure.functions), *s.structure[1:]) for s in (first, second)]
    for part, one, other in zip(("functions", "loops", "branches"), *counts, strict=True):
        if one != other:
            yield f"{part}: {one} in {first.title}, {other} in {second.title}"


def _run(workshop: Workshop, sides: Sequence[Outline], choice: Choice, rule: Rule) -> Finding:
    if obstacles := list(_obstacles(workshop, sides, choice)):
        return Finding(verdict="unverified", reason="; ".join(obstacles))
    functions = list(dict.fromkeys(filter(None, (each.function for each in choice.subjects))))
    with ExitStack() as stack:
        programs = []
        for side in sides:
            try:
                built = workshop.built(side.language, side.text, functions)
                programs.append(stack.enter_context(built))
            except (BuildFailed, Lacking) as error:
                message = shortened(" ".join(str(error).split()), _LONGEST_MESSAGE)
                reason = f"the {side.title} side does not build: {message}"
                return Finding(verdict="unverified", reason=reason)
        try:
            return _compare(sides, programs, choice, rule)
        except Lacking as error:
            return Finding(verdict="unverified", reason=f"a side cannot be called: {error}")


def _obstacles(workshop: Workshop, sides: Sequence[Outline], choice: Choice) -> Iterator[str]:
    for side in sides:
        if side.error:
            yield f"the {side.title} side does not parse ({side.error})"
        try:
            workshop.require(side.language)
        except Lacking as error:
            yield f"there is no toolchain for {side.title} ({error})"
    if not choice.subjects:
        yield from choice.obstacles or ["the sides have nothing in common to call"]


def _compare(
    sides: Sequence[Outline], programs: Sequence[Program], choice: Choice, rule: Rule
) -> Finding:
    constants = constants_in("\n".join(side.text for side in sides))
    doubts, compared, agreed, set_aside = list(choice.obstacles), [], 0, 0
    minor_doubts: list[str] = []
    for subject in choice.subjects:
        search = Search(sides, programs, subject, rule.limit_s)
        found = search.run(subject.generated(constants, rule))
        if found.difference:
            return Finding(verdict="different", difference=found.difference)
        set_aside += found.set_aside
        if found.doubt:
            matters = (subject.essential and not found.is_set_up) or found.varies
            (doubts if matters else minor_doubts).append(found.doubt)
        else:
            compared.append(subject.name)
            agreed += found.agreed
    reason = "; ".join(doubts if compared else doubts + minor_doubts) or None
    return Finding(
        verdict="unverified" if reason else "equivalent",
        inputs=agreed,
        set_aside=set_aside,
        compared=list(dict.fromkeys(compared)),
        reason=reason,
    )
