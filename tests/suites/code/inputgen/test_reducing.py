from hypothesis import given
from hypothesis import strategies as st

from steelyard.suites.code.inputgen.reducing import greedy_cover


def test_the_test_that_covers_most_wins_and_then_the_smallest():
    assert greedy_cover({0: "a", 1: "abc", 2: "d", 3: "d", 4: ""}, [1, 9, 5, 2, 0]) == [1, 3]


@given(st.lists(st.sets(st.integers(0, 9)), max_size=12))
def test_a_cover_loses_nothing(covers):
    chosen = greedy_cover(dict(enumerate(covers)), [0] * len(covers))
    assert set().union(*(covers[test] for test in chosen)) == set().union(*covers)
