"""What must hold of the statistics, whatever the figures are."""

from math import fsum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.stats.evidence import holm
from steelyard.stats.intervals import share_interval
from steelyard.stats.paired import paired_means
from steelyard.stats.pass_at_k import pass_at_k

quick = settings(max_examples=60)
FIGURES = (
    st.sampled_from([0, 1]),
    st.sampled_from([0, 0.5, 1, 100]),
    st.integers(-(10**9), 10**9).map(lambda whole: whole / 1024),
)
PAIRS = st.one_of(st.lists(st.tuples(each, each), min_size=2, max_size=30) for each in FIGURES)


def estimate(pairs):
    return paired_means(*zip(*pairs, strict=True))


@quick
@given(PAIRS)
def test_an_interval_has_width_and_holds_the_mean_difference(pairs):
    found = estimate(pairs)
    assert found.difference == pytest.approx(fsum(new - old for old, new in pairs) / len(pairs))
    low, high = found.interval
    assert low <= found.difference <= high
    assert low < high
    assert 0 <= found.p <= 1


@quick
@given(PAIRS, st.randoms())
def test_the_order_of_items_has_no_say(pairs, chance):
    found, shuffled = estimate(pairs), estimate(chance.sample(pairs, len(pairs)))
    assert (*shuffled.interval, shuffled.p) == pytest.approx((*found.interval, found.p))


@quick
@given(PAIRS)
def test_swapping_old_and_new_only_changes_the_sign(pairs):
    found, swapped = estimate(pairs), estimate([(new, old) for old, new in pairs])
    assert (swapped.difference, swapped.p) == pytest.approx((-found.difference, found.p))


@quick
@given(PAIRS)
def test_nothing_differs_from_itself(pairs):
    found = estimate([(old, old) for old, _ in pairs])
    assert (found.difference, found.p) == (0, 1)


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_keeps_the_order_and_lies_between_no_correction_and_bonferronis(values):
    ranked = sorted(zip(values, holm(values), strict=True))
    assert [corrected for _, corrected in ranked] == sorted(holm(values))
    assert all(p <= corrected <= min(p * len(values), 1) for p, corrected in ranked)


@quick
@given(st.lists(st.integers(0, 10).map(lambda tenths: tenths / 10), min_size=2, max_size=30))
def test_an_interval_for_shares_holds_their_mean(shares):
    low, high = share_interval(shares)
    assert 0 <= low <= sum(shares) / len(shares) <= high <= 1


@quick
@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_pass_at_k_rises_from_the_share_that_pass_to_whether_any_does(passes):
    curve = [pass_at_k(len(passes), sum(passes), k + 1) for k in range(len(passes))]
    assert curve == sorted(curve)
    assert (curve[0], curve[-1]) == (sum(passes) / len(passes), any(passes))
