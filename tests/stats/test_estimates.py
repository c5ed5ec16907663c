from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from steelyard.stats.intervals import share_interval
from steelyard.stats.pass_at_k import pass_at_k


@pytest.mark.parametrize("passed", range(7))
@pytest.mark.parametrize("k", range(1, 7))
def test_pass_at_k_is_the_share_of_draws_that_hold_a_pass(passed, k):
    draws = list(combinations([True] * passed + [False] * (6 - passed), k))
    assert pass_at_k(6, passed, k) == sum(map(any, draws)) / len(draws)


def test_pass_at_k_holds_for_many_samples():
    assert pass_at_k(5000, 1, 2500) == 0.5


@pytest.mark.parametrize(("passed", "count"), [(0, 5), (5, 5), (1, 20), (105, 164)])
def test_binary_items_get_wilsons_interval(passed, count):
    expected = stats.binomtest(passed, count).proportion_ci(method="wilson")
    assert share_interval([1.0] * passed + [0.0] * (count - passed)) == pytest.approx(expected)


def test_one_item_has_no_interval():
    assert share_interval([0.5]) is None


def test_equal_items_do_not_give_an_interval_of_no_width():
    low, high = share_interval([0.5] * 10)
    assert low < 0.45 < 0.55 < high


@pytest.mark.parametrize("tasks", [20, 164])
@pytest.mark.parametrize(("a", "b"), [(0.3, 0.05), (0.2, 0.2), (2, 2), (0.1, 1)])
def test_intervals_for_shares_cover_the_true_mean(tasks, a, b):
    random = np.random.default_rng(1)
    covered = 0
    for _ in range(1000):
        low, high = share_interval((random.binomial(10, random.beta(a, b, tasks)) / 10).tolist())
        covered += low <= a / (a + b) <= high
    assert covered / 1000 >= 0.93
