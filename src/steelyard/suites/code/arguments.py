"""Restores the tuples, sets and complex numbers that MBPP+ had to store as JSON."""

from collections.abc import Callable
from typing import Any

Restore = Callable[[Any], Any]


def _list_of_tuples(rows: Any) -> Any:
    return [tuple(row) for row in rows]


def _tuple_of_tuples(rows: Any) -> Any:
    return tuple(_list_of_tuples(rows))


def _tuple_with_tuples(items: Any) -> Any:
    return tuple(tuple(item) if isinstance(item, list) else item for item in items)


def _tuples_throughout(value: Any) -> Any:
    return tuple(map(_tuples_throughout, value)) if isinstance(value, list) else value


def _dict_of_tuples(mapping: Any) -> Any:
    return {key: tuple(value) for key, value in mapping.items()}


def _sets_or_empty_dicts(items: Any) -> Any:
    return [set(item) if isinstance(item, list) and item else {} for item in items]


_EVERY = None

# Task numbers, then how to restore each argument by its position.
_TABLE: list[tuple[str, dict[int | None, Restore]]] = [
    ("2 116 132 143 222 261 273 394 399 421 424", {_EVERY: tuple}),
    ("429 470 560 579 596 616 630 726 740 744 809", {_EVERY: tuple}),
    ("63 64 70 94 120 237 272 299 400 409 417 438 473 614 780", {_EVERY: _list_of_tuples}),
    ("75 413 444 753", {0: _list_of_tuples}),
    ("106 750", {1: tuple}),
    ("250 307 405 446 617 720 763 808", {0: tuple}),
    ("259 401 445", {_EVERY: _tuple_of_tuples}),
    ("278", {0: _tuple_with_tuples}),
    ("580 615 791", {_EVERY: _tuples_throughout}),
    ("722", {0: _dict_of_tuples}),
    ("115", {0: _sets_or_empty_dicts}),
    ("124", {0: float, 1: complex}),
    ("252", {0: complex}),
]
_BY_TASK = {f"Mbpp/{number}": rule for numbers, rule in _TABLE for number in numbers.split()}


def restored(task_id: str, inputs: list[list[Any]]) -> list[list[Any]]:
    """The argument lists with their Python types. Other tasks' inputs come back as they are."""
    rule = _BY_TASK.get(task_id)
    if rule is None:
        return inputs
    return [
        [
            restore(argument) if (restore := rule.get(position, rule.get(_EVERY))) else argument
            for position, argument in enumerate(arguments)
        ]
        for arguments in inputs
    ]
