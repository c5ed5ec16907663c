"""Chooses what to call on both sides, and makes the inputs."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.jsonvalues import to_json
from steelyard.core.mutation.arguments import ArgumentMutator
from steelyard.core.mutation.constants import Constants
from steelyard.suites.pairs.corpus import Calls
from steelyard.suites.pairs.driver import Function
from steelyard.suites.pairs.equivalence.domains import Domain, is_exact
from steelyard.suites.pairs.equivalence.outline import MAIN, Outline
from steelyard.suites.pairs.equivalence.verdicts import Rule
from steelyard.suites.pairs.parsing import folded

Arguments = list[Any]

_TRIES_FOR_AN_INPUT = 20
_LONGEST_INPUT = 4000
_FEWER_FOR_A_PROGRAM = 10  # each of a whole program's inputs costs a process
_INPUTS_TO_A_WIDE_ONE = 20
_EXAMPLES_OF_STDIN = (
    "",
    "3\n",
    "2 7\n",
    "3\n5 1 4\n",
    "Hello, World\nlevel\n",
    "caf\xe9 \U0001f600\n",
)


class Given(Struct, frozen=True):
    calls: list[Calls]
    stdin: list[str]


class Subject(Struct, frozen=True, kw_only=True):
    """A function that is compared, or the whole program, whose argument is its standard input."""

    name: str
    function: Function | None
    given: list[Arguments] = []
    examples: list[Arguments] = []
    """Made from declared types, where nothing is given."""
    declared: list[list[Domain]] = []
    """The parameters, of each side that shows them."""
    exact_bits: int | None = None
    essential: bool = True
    """Without evidence of it, the pair is unverified."""

    def admits(self, arguments: Arguments) -> bool:
        return is_exact(arguments, self.exact_bits) and all(
            all(map(Domain.admits, side, arguments)) for side in self.declared
        )

    def generated(self, constants: Constants, rule: Rule) -> list[Arguments]:
        """Distinct, admitted by both sides, and none of the given ones. The smallest are first."""
        rng = Random(f"{rule.seed}/{folded(self.name)}")
        given, examples = (list(filter(self.admits, each)) for each in (self.given, self.examples))
        most = rule.inputs if self.function else rule.inputs // _FEWER_FOR_A_PROGRAM
        found = examples[: max(most // 4, 1) if self.function else None]
        if (seeds := given + examples) and (self.function or given):
            mutator = ArgumentMutator(seeds, None, constants, rng)
            seen = set(map(to_json, given + found))
            room = len(found) + 1 + most // _INPUTS_TO_A_WIDE_ONE
            for new in _with_wide_text(seeds):
                if len(found) >= min(most, room):
                    break
                if (text := to_json(new)) not in seen and self.admits(new):
                    seen.add(text)
                    found.append(new)
            for _ in range(most * _TRIES_FOR_AN_INPUT):
                if len(found) >= most:
                    break
                text = to_json(
                    new := mutator.mutant(rng.choice(rng.choice((seeds, found or seeds))))
                )
                if text not in seen and len(text) <= _LONGEST_INPUT and self.admits(new):
                    seen.add(text)
                    found.append(new)
        return sorted(found, key=size_of)


class Choice(NamedTuple):
    subjects: list[Subject]
    obstacles: list[str]
    """Why entry points that both sides have cannot be compared."""


def size_of(value: Any) -> float:
    """A rough measure both of how hard it is to read, and of the work that it asks for."""
    match value:
        case bool() | None:
            return int(bool(value))
        case int() | float():
            return min(abs(value), 1e300) + 0.5 * (value < 0) + 2 * bool(value % 1)
        case str():
            return len(value)
        case dict():
            return size_of([*value, *value.values()])
        case _:
            return len(value) + sum(map(size_of, value))


def choose(sides: Sequence[Outline], given: Given) -> Choice:
    """The manifest's `calls` and the other entry points or, without any, all shared functions."""
    bits = min(filter(None, (side.interface.exact_bits for side in sides)), default=None)
    choice = Choice([], [])
    for name, inputs in _wanted(sides, given):
        arity = len(inputs[0]) if inputs else _shared_arity(sides, name)
        essential = bool(given.calls) or any(folded(name) in side.entries for side in sides)
        alike = [
            [
                s.parameters
                for s in side.signatures.get(folded(name), ())
                if len(s.parameters) == arity
            ]
            for side in sides
        ]
        declared = [each[0] for each in alike if len(each) == 1]
        examples = [] if inputs or arity is None else _examples(declared)
        if arity is not None and (inputs or examples):
            subject = Subject(
                name=name,
                function=Function(name, arity),
                given=inputs,
                examples=examples,
                declared=declared,
                exact_bits=bits,
                essential=essential,
            )
            choice.subjects.extend([subject, *_with_defaults(subject, arity, sides)])
        elif essential and arity is None:
            choice.obstacles.append(f"{name} is not one function with the same parameters in both")
        elif essential:
            choice.obstacles.append(f"{name} declares no types that both can take, so give `calls`")
    mains = [side.has_main or not side.structure.functions for side in sides]
    may_be_main = all(mains) or any(side.has_bare_call for side in sides)
    if given.stdin or (not given.calls and may_be_main):
        stdin = [[text] for text in dict.fromkeys(given.stdin)]
        examples = [] if stdin else [[text] for text in _EXAMPLES_OF_STDIN]
        choice.subjects.append(Subject(name=MAIN, function=None, given=stdin, examples=examples))
    return choice


def _with_defaults(subject: Subject, arity: int, sides: Sequence[Outline]) -> Iterator[Subject]:
    """The same function, without the last arguments, as far as both sides have defaults."""
    required = (
        min(
            (each.required for each in side.signatures.get(folded(subject.name), ())), default=arity
        )
        for side in sides
    )
    for fewer in range(max(required), arity):
        shorter = {to_json(each[:fewer]): each[:fewer] for each in subject.given + subject.examples}
        yield replace(
            subject,
            function=Function(subject.name, fewer),
            given=[],
            examples=list(shorter.values()),
            essential=False,
        )


def _with_wide_text(seeds: list[Arguments]) -> Iterator[Arguments]:
    """Languages count such text in bytes, UTF-16 units or code points. Mutations keep to ASCII."""
    for seed in sorted(seeds, key=size_of, reverse=True):
        for at, value in enumerate(seed):
            yield [*seed[:at], _widened(value), *seed[at + 1 :]]


def _widened(value: Any) -> Any:
    match value:
        case str():
            return f"\U0001f600{value}\xe9\U0001f600"
        case list():
            return list(map(_widened, value))
        case dict():
            return {key: _widened(item) for key, item in value.items()}
        case _:
            return value


def _wanted(sides: Sequence[Outline], given: Given) -> Iterator[tuple[str, list[Arguments]]]:
    for calls in given.calls:
        for arity in dict.fromkeys(map(len, calls.inputs)) or [0]:
            distinct = {to_json(each): each for each in calls.inputs if len(each) == arity}
            yield calls.function, list(distinct.values())
    first, second = (side.signatures for side in sides)
    named = {folded(calls.function) for calls in given.calls}
    unnamed_entries = {key for side in sides for key in side.entries} - named
    for key in first:
        if key in second and (not named or key in unnamed_entries):
            yield first[key][0].name, []


def _shared_arity(sides: Sequence[Outline], name: str) -> int | None:
    first, second = (
        [len(each.parameters) for each in side.signatures.get(folded(name), ())] for side in sides
    )
    return first[0] if len(first) == 1 and first == second else None


def _examples(declared: list[list[Domain]]) -> list[Arguments]:
    columns = []
    for domains in zip(*declared, strict=True):
        offered = {to_json(value): value for domain in domains for value in domain.examples}
        columns.append([v for v in offered.values() if all(each.admits(v) for each in domains)])
    if not all(columns):
        return []
    # With a stride for each column, the arguments of one call are not all alike.
    rows = (
        [column[(row + stride * at) % len(column)] for at, column in enumerate(columns)]
        for row in range(max(map(len, columns), default=1))
        for stride in (0, 2)
    )
    return list({to_json(row): row for row in rows}.values())
