import pytest

from steelyard.stats.agreement import across_runs, between_models
from steelyard.stats.shares import ratio_of_shares


def test_two_models_have_cohens_kappa():
    pairs = [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    found = between_models([[a] for a, _ in pairs], [[b] for _, b in pairs])
    assert (found.share, found.kappa) == pytest.approx((0.7, 0.4))
    assert found.interval[0] < 0.7 < found.interval[1]


def test_a_run_is_not_counted_as_agreeing_with_itself():
    found = across_runs(["aaa", "aab", "bbb"])
    assert (found.share, found.kappa) == pytest.approx((7 / 9, 0.55))
    assert across_runs(["a", "b"]) is None


def test_kappa_is_not_defined_where_every_answer_is_the_same():
    found = across_runs(["aa", "aa"])
    assert (found.share, found.kappa) == (1, None)


def test_equal_shares_leave_doubt_about_their_ratio():
    few, many = (ratio_of_shares([1.0] * count, [1.0] * count) for count in (5, 500))
    assert few.interval[0] < many.interval[0] < 1 < many.interval[1] < few.interval[1]
    assert ratio_of_shares([1, 1], [0, 0]) is None
    assert ratio_of_shares([0.5], [1]) == (0.5, None)
