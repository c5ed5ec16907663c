"""Values that are a step simpler than a given one."""

from collections.abc import Iterator
from typing import Any

_MOST_PLACES = 24


def simpler_arguments(arguments: list[Any]) -> Iterator[list[Any]]:
    """The number of arguments and the type of each stay as they are."""
    for at, value in enumerate(arguments[:_MOST_PLACES]):
        yield from ([*arguments[:at], each, *arguments[at + 1 :]] for each in _simpler(value))


def _simpler(value: Any) -> Iterator[Any]:
    match value:
        case bool():
            yield False
        case int():
            sign, size = (-1 if value < 0 else 1), abs(value)
            yield from (0, 1, size, *(sign * each for each in (1, size // 10, size // 2)))
            yield from (sign * (size - step) for step in (size // 4, size // 16, 1))
        case float():
            yield from (0.0, 1.0, round(value, 0), round(value, 1), round(value / 2, 1))
        case str() | list():
            half = len(value) // 2
            yield from (value[:half], value[half:], value[: -half // 2], value[half // 2 :])
            places = range(min(len(value), _MOST_PLACES))
            whole: Any = value
            yield from (whole[:at] + whole[at + 1 :] for at in places)
            if isinstance(value, list):
                yield from simpler_arguments(value)
        case dict():
            for key in list(value)[:_MOST_PLACES]:
                yield {other: item for other, item in value.items() if other != key}
                yield from (value | {key: each} for each in _simpler(value[key]))
