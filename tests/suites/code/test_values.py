from collections import ChainMap, Counter, OrderedDict, UserList, deque, namedtuple
from contextlib import suppress
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.suites.code.values import NotPlain, decode, encode, encode_parts

atoms = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-(10**60), 10**60)
    | st.floats(allow_nan=False)
    | st.complex_numbers(allow_nan=False)
    | st.text(st.characters())
    | st.binary()
    | st.fractions()
)
keys = st.recursive(
    atoms, lambda inner: st.tuples(inner, inner) | st.frozensets(inner), max_leaves=4
)
values = st.recursive(
    keys | st.sets(keys, max_size=3),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=10,
)


@given(values)
def test_a_value_comes_back_equal_and_of_its_type(value):
    back = decode(encode(value))
    assert back == value
    assert type(back) is type(value)


@given(values, values)
def test_equal_bytes_mean_equal_values(first, second):
    assert encode(first) != encode(second) or first == second


@given(st.binary(max_size=40))
def test_hostile_bytes_decode_or_are_refused(data):
    with suppress(NotPlain):
        assert type(decode(data)).__module__.partition(".")[0] in (
            "builtins",
            "steelyard",
            "msgpack",
        )


class Liar(list):
    def __iter__(self):
        return iter([9])

    def __eq__(self, other):
        return True


class Pretender:
    __class__ = int


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (Counter("aab"), {"a": 2, "b": 1}),
        (OrderedDict(a=1), {"a": 1}),
        (ChainMap({1: 2}), {1: 2}),
        (UserList([1]), [1]),
        ({1: 2}.keys(), {1}),
        (namedtuple("Point", "x y")(1, 2), (1, 2)),
        (IntEnum("Level", "LOW").LOW, 1),
        (Liar([1, 2]), [1, 2]),
        (bytearray(b"a"), b"a"),
        (np.float64(0.5), 0.5),
        (np.float32(0.5), 0.5),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (np.array(3), 3),
        (Decimal("1.5"), Decimal("1.5")),
        (Fraction(1, 3), Fraction(1, 3)),
        (deque([1]), deque([1])),
        (range(3), range(3)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_stand_in_counts_as_its_plain_value(value, plain):
    assert repr(decode(encode([value]))) == repr([plain])
    assert repr(decode(next(encode_parts(value)))) == repr(plain)


def holding_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    "make", [object, Pretender, holding_itself, lambda: iter([1]), lambda: np.array([1, 2])]
)
def test_anything_else_is_not_plain(make):
    with pytest.raises(NotPlain):
        encode([make()])
    assert decode(encode([1])) == [1]


def test_a_long_value_splits_into_parts_of_its_own_type():
    parts = list(map(decode, encode_parts(tuple(range(10_000)))))
    assert len(parts) == 3
    assert sum(parts, ()) == tuple(range(10_000))
