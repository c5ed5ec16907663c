"""Whether two results are the same."""

from typing import Any

_TOLERANCE = 1e-10


def matches(expected: Any, value: Any) -> bool:
    if isinstance(expected, list) and isinstance(value, list):
        return len(expected) == len(value) and all(map(matches, expected, value))
    if isinstance(expected, dict) and isinstance(value, dict):
        same_keys = expected.keys() == value.keys()
        return same_keys and all(matches(each, value[key]) for key, each in expected.items())
    if type(expected) in (int, float) and type(value) in (int, float):
        # An integer too large for a float equals exactly, or not at all.
        near = max(abs(expected), abs(value)) < 2**53 and abs(expected - value) < _TOLERANCE
        return bool(near or expected == value or (expected != expected and value != value))
    return type(expected) is type(value) and bool(expected == value)
