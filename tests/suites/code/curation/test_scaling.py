import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.suites.code.curation.scaling import Scaling, Strategy


def scaled(inputs, style, scale=16, grown=(0,), halves=(), seed="0"):
    scaling, strategy = Scaling(inputs, seed), Strategy(grown, style, halves)
    assert strategy in scaling.strategies()
    return scaling.arguments(strategy, scale)


def test_a_list_grows_distinct_repeated_or_sorted():
    inputs = [[[]], [[3, 1]]]
    (distinct,), (ordered,) = scaled(inputs, "distinct"), scaled(inputs, "sorted")
    assert len(set(distinct)) == len(set(ordered)) == 16
    assert distinct != sorted(distinct)
    assert ordered == sorted(ordered)
    assert scaled(inputs, "repeated", 5) == [[3, 1, 3, 1, 3]]


def test_nested_lists_grow_outside_inside_or_both():
    def shape(style):
        (rows,) = scaled([[[[1, 2], [3, 4], [5, 6]]]], style)
        return len(rows), *set(map(len, rows))

    assert list(map(shape, ["distinct", "inner", "square"])) == [(16, 2), (3, 16), (4, 4)]


def test_text_keeps_to_the_letters_of_the_tasks_own_inputs():
    (text,) = scaled([["(()"], [")"]], "distinct", 64)
    assert (len(text), set(text)) == (64, set("()"))


def test_a_length_tracks_its_list_and_another_number_stays_or_follows():
    inputs = [[[1, 2, 3], 3, 1], [[4, 5], 2, 1]]
    assert scaled(inputs, "distinct")[1:] == [16, 1]
    assert scaled(inputs, "distinct", halves=(2,))[1:] == [16, 8]


def test_a_number_grows_to_the_scale_or_the_next_prime():
    assert scaled([[3, 4]], "round", 1024, grown=(1,)) == [3, 1024]
    assert scaled([[3, 4]], "prime", 1024, grown=(0, 1)) == [1031, 1031]


def test_the_seed_decides_the_input():
    first, again, other = (scaled([[[1]]], "distinct", seed=seed) for seed in "001")
    assert first == again != other


@pytest.mark.parametrize("arguments", [[], [True, None, 0.5]])
def test_some_types_do_not_scale(arguments):
    assert Scaling([arguments], "0").strategies() == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=5,
)


@given(st.lists(st.lists(VALUES | st.just(""), max_size=3), min_size=1, max_size=2))
def test_any_inputs_scale_to_json_data_and_are_left_as_they_were(inputs):
    before, scaling = json.dumps(inputs), Scaling(inputs, "0")
    for strategy in scaling.strategies():
        arguments = scaling.arguments(strategy, 4)
        assert json.loads(json.dumps(arguments)) == arguments
    assert json.dumps(inputs) == before
