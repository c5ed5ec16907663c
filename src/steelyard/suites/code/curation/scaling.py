"""Makes inputs of any scale from a task's own, by their types alone. All values are JSON data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, cycle, islice
from math import isqrt
from random import Random
from typing import Any, Literal, NamedTuple

Inputs = Sequence[list[Any]]

_SPREAD = 10
_LEAST_WORD = 4


class Strategy(NamedTuple):
    grown: tuple[int, ...]
    """The positions of the arguments that grow."""
    style: Literal["distinct", "repeated", "sorted", "inner", "square", "prime", "round"]
    halves: tuple[int, ...] = ()
    """Those of the whole numbers that follow at half the scale, as an index or a count may."""

    def __str__(self) -> str:
        halves = f", {list(self.halves)} at half" if self.halves else ""
        return f"scaling {list(self.grown)}, {self.style}{halves}"


class Scaling:
    def __init__(self, inputs: Inputs, seed: str) -> None:
        self._seed = seed
        self._model = max(inputs, key=_richness)
        self._inputs = [each for each in inputs if len(each) == len(self._model)]
        self._sized = tuple(n for n, value in enumerate(self._model) if _is_sized(value))
        whole = [n for n, value in enumerate(self._model) if type(value) is int]
        self._lengths = {n: of for n in whole for of in self._sized if self._is_length(n, of)}
        self._numbers = tuple(n for n in whole if n not in self._lengths)

    def strategies(self) -> list[Strategy]:
        found: list[Strategy] = []
        for grown in _all_then_each(self._sized):
            found += Strategy(grown, "distinct"), Strategy(grown, "repeated")
        if sized := self._sized:
            found.append(Strategy(sized, "sorted"))
            if any(_is_nested(self._model[n]) for n in sized):
                found += Strategy(sized, "inner"), Strategy(sized, "square")
            if self._numbers:
                found.append(Strategy(sized, "distinct", self._numbers))
            if len(self._numbers) > 1:
                found += (Strategy(sized, "distinct", (n,)) for n in self._numbers)
        for grown in _all_then_each(self._numbers):
            found += Strategy(grown, "prime"), Strategy(grown, "round")
        return found

    def arguments(self, strategy: Strategy, scale: int) -> list[Any]:
        random = Random(f"{self._seed} {strategy} {scale}")
        arguments, numbers = list(self._model), _distinct_numbers(random, scale)
        for position in strategy.grown:
            letters = "".join(_letters([each[position] for each in self._inputs])) or "a"
            growth = _Growth(random, numbers, letters)
            arguments[position] = growth.grown(arguments[position], scale, strategy.style)
        for position in strategy.halves:
            arguments[position] = max(scale // 2, 1)
        for position, of in self._lengths.items():
            arguments[position] = len(arguments[of])
        return arguments

    def _is_length(self, position: int, of: int) -> bool:
        """In most of the task's inputs, as one may well test a shorter length."""
        matches = [_is_sized(e[of]) and e[position] == len(e[of]) for e in self._inputs]
        return 2 * sum(matches) > len(matches)


class _Growth(NamedTuple):
    random: Random
    numbers: Iterator[int]
    letters: str

    def grown(self, value: Any, scale: int, style: str) -> Any:
        if type(value) is int:
            return _prime_from(scale) if style == "prime" else scale
        if style == "inner" and _is_nested(value):
            return [self._row(each, scale) for each in value]
        if style == "square" and _is_nested(value):
            return [self._row(each, isqrt(scale)) for each in islice(cycle(value), isqrt(scale))]
        if type(value) is dict:
            pairs = enumerate(islice(cycle(value.items()), scale))
            change = self._fresh if style != "repeated" else lambda same: same
            return {f"{key}{number}": change(each) for number, (key, each) in pairs}
        if type(value) is str and style != "repeated":
            members = self.random.choices(self.letters, k=scale)
        else:
            members = list(islice(cycle(value or (self.letters if value == "" else [1])), scale))
            if style != "repeated":
                members = list(map(self._fresh, members))
        if style == "sorted":
            with suppress(TypeError):
                members = sorted(members)
        return "".join(members) if type(value) is str else members

    def _row(self, value: Any, scale: int) -> Any:
        return self.grown(value, scale, "distinct") if _is_sized(value) else value

    def _fresh(self, value: Any) -> Any:
        """Another value of the same shape."""
        if type(value) is int:
            return next(self.numbers)
        if type(value) is float:
            return next(self.numbers) + 0.5
        if type(value) is str:
            length = len(value) if len(value) < 2 else max(len(value), _LEAST_WORD)
            return "".join(self.random.choices(self.letters, k=length))
        if type(value) is list:
            return list(map(self._fresh, value))
        if type(value) is dict:
            return {key: self._fresh(each) for key, each in value.items()}
        return value


def _richness(arguments: list[Any]) -> tuple[int, int]:
    return sum(_is_sized(each) and bool(each) for each in arguments), len(json.dumps(arguments))


def _is_sized(value: Any) -> bool:
    return type(value) in (list, str, dict)


def _is_nested(value: Any) -> bool:
    return type(value) is list and any(map(_is_sized, value))


def _all_then_each(positions: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [each for each in dict.fromkeys([positions, *zip(positions)]) if each]


def _letters(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif _is_sized(value):
        for each in value.values() if type(value) is dict else value:
            yield from _letters(each)


def _distinct_numbers(random: Random, batch: int) -> Iterator[int]:
    for start in count(1, _SPREAD * batch):
        yield from random.sample(range(start, start + _SPREAD * batch), batch)


def _prime_from(least: int) -> int:
    """By Fermat's test. A rare composite would only make a lighter input."""
    bases = 2, 3, 5, 7
    return next(
        n for n in count(max(least, 2)) if n in bases or all(pow(b, n - 1, n) == 1 for b in bases)
    )
