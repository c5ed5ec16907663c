import random
from math import exp, log

import pytest
from scipy import stats

from steelyard.stats.mean_ratios import arithmetic, cohens_d, combined, geometric, of_shares
from steelyard.stats.student import critical_t, two_sided_p


def scores(count, seed=1):
    chance = random.Random(seed)
    return {str(n): (chance.uniform(1, 3), chance.uniform(1, 2)) for n in range(count)}


@pytest.mark.parametrize("freedom", [1, 2, 7, 216, 100_000])
def test_students_t_is_scipys(freedom):
    assert critical_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-8)
    for t in 0, 1e-6, -0.5, 1.7, 4, 30:
        assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-7)


def test_a_geometric_mean_has_the_paired_t_of_the_logarithms():
    given = scores(25)
    expected = stats.ttest_rel(*([log(pair[side]) for pair in given.values()] for side in (0, 1)))
    found = geometric(given)
    assert (found.t, found.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert found.interval == pytest.approx(tuple(map(exp, expected.confidence_interval())))


def test_an_arithmetic_mean_is_tested_on_the_scores():
    given = scores(25)
    ratios = {name: a / b for name, (a, b) in given.items()}
    found = arithmetic(ratios, [a - b for a, b in given.values()])
    expected = stats.ttest_1samp(list(ratios.values()), 1).confidence_interval()
    assert found.interval == pytest.approx(tuple(expected))
    assert found.p == pytest.approx(stats.ttest_rel(*zip(*given.values(), strict=True)).pvalue)


def test_the_same_metric_eight_times_is_no_more_evidence_than_once():
    once = geometric(scores(12))
    assert combined([once] * 8).interval == pytest.approx(once.interval)


@pytest.mark.parametrize("count", [1, 30])
def test_items_that_all_agree_give_no_interval(count):
    found = geometric({str(n): (0.3 * (n + 1), 0.1 * (n + 1)) for n in range(count)})
    assert (found.value, found.interval, found.p) == (pytest.approx(3), None, None)


def test_a_ratio_of_shares_has_an_exact_test():
    found = of_shares({str(n): (1, int(n >= 5)) for n in range(10)})
    assert (found.value, found.p) == pytest.approx((2, 2 / 32))


def test_cohens_d_pools_the_deviations():
    assert cohens_d([2, 4, 6], [1, 3, 5]) == pytest.approx(0.5)
    assert cohens_d([2, 2], [1, 1]) is None
