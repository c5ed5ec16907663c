"""When an output counts as right."""

import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from typing import Any, NamedTuple

RELATIVE_TOLERANCE = 1e-7
FLOAT_TOLERANCE = 1e-6


class Oracle(NamedTuple):
    """An output equal to the expected one is always right. The fields say what else is."""

    view: str | None = None
    """What to look at in a sample's output, from `harness.VIEWS`."""
    reference_view: str | None = None
    also_accepts: Callable[[Sequence[Any], Any, float], bool] | None = None
    """Given the original arguments, the output and the task's tolerance."""
    accepts_close: bool = True


def equal(got: Any, expected: Any) -> bool:
    """Python's `==`, except that a NaN matches a NaN: the reference must pass its own tests."""
    if got == expected:
        return True
    if type(got) is not type(expected):
        return False
    if isinstance(expected, list | tuple):
        return len(got) == len(expected) and all(map(equal, got, expected))
    if isinstance(expected, dict):
        return got.keys() == expected.keys() and all(equal(got[k], expected[k]) for k in got)
    return isinstance(expected, float) and math.isnan(got) and math.isnan(expected)


def tolerance(task_atol: float, expected_parts: Iterable[Any]) -> float:
    """The absolute tolerance for one test. Zero means that only equality will do."""
    return task_atol or (FLOAT_TOLERANCE if all(map(_is_floats, expected_parts)) else 0.0)


def close(got: Any, expected: Any, atol: float) -> bool:
    return type(got) is type(expected) and _near(got, expected, atol)


def _is_floats(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(type(item) is float for item in value)
    return type(value) is float


def _near(got: Any, expected: Any, atol: float) -> bool:
    if isinstance(expected, list | tuple):
        return (
            isinstance(got, list | tuple)
            and len(got) == len(expected)
            and all(_near(ours, theirs, atol) for ours, theirs in zip(got, expected, strict=True))
        )
    if isinstance(expected, dict) and isinstance(got, dict) and got.keys() == expected.keys():
        return all(_near(got[key], expected[key], atol) for key in got)
    if equal(got, expected):
        return True
    if not isinstance(got, int | float | complex) or not isinstance(
        expected, int | float | complex
    ):
        return False
    try:
        return abs(got - expected) <= atol + RELATIVE_TOLERANCE * abs(expected) < math.inf
    except OverflowError:
        return False


def _is_root(arguments: Sequence[Any], x: Any, atol: float) -> bool:
    if not isinstance(x, Number):
        return False
    # Left to right, as before Python 3.12: its compensated `sum` moves the roots.
    total = 0.0
    for power, coefficient in enumerate(arguments[0]):
        total += coefficient * math.pow(x, power)  # type: ignore[arg-type]
    return abs(total) <= atol


def _is_padded_digit_distance(arguments: Sequence[Any], output: Any, atol: float) -> bool:
    width = max(len(str(number)) for number in arguments)
    left, right = (str(number).zfill(width) for number in arguments)
    return bool(output == sum(abs(int(a) - int(b)) for a, b in zip(left, right, strict=True)))


def _is_area_by_vertical_height(arguments: Sequence[Any], output: Any, atol: float) -> bool:
    edge, height = arguments
    slant = math.sqrt((edge / 2) ** 2 + height**2)
    return bool(abs(output - round(edge**2 + 2 * edge * slant)) <= atol)


_AS_SETS = Oracle(view="set", reference_view="set")
_MATCHED = Oracle(view="bool, or is not None", reference_view="is not None")

# By id and entry point, so that a user's task that shares only one of them is judged plainly.
_SPECIAL = {
    ("HumanEval/32", "find_zero"): Oracle(also_accepts=_is_root, accepts_close=False),
    ("Mbpp/2", "similar_elements"): _AS_SETS,
    ("Mbpp/7", "find_char_long"): _AS_SETS,
    ("Mbpp/111", "common_in_nested_lists"): _AS_SETS,
    ("Mbpp/140", "extract_singly"): _AS_SETS,
    ("Mbpp/232", "larg_nnum"): _AS_SETS,
    ("Mbpp/249", "intersection_array"): _AS_SETS,
    ("Mbpp/579", "find_dissimilar"): _AS_SETS,
    ("Mbpp/769", "Diff"): _AS_SETS,
    ("Mbpp/737", "check_str"): _MATCHED,
    ("Mbpp/787", "text_match_three"): _MATCHED,
    ("Mbpp/794", "text_starta_endb"): _MATCHED,
    ("Mbpp/164", "are_equivalent"): Oracle(view="nothing", reference_view="nothing"),
    ("Mbpp/295", "sum_div"): Oracle(also_accepts=lambda _, output, __: bool(output == 0)),
    ("Mbpp/558", "digit_distance_nums"): Oracle(also_accepts=_is_padded_digit_distance),
    ("Mbpp/581", "surface_Area"): Oracle(also_accepts=_is_area_by_vertical_height),
}
_PLAIN = Oracle()


def oracle_for(task_id: str, entry_point: str) -> Oracle:
    return _SPECIAL.get((task_id, entry_point), _PLAIN)
