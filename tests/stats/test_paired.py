import numpy as np
import pytest
from interval_coverage import KINDS, binary, simulate
from scipy import stats

from steelyard.stats.evidence import effect_label, holm, items_needed
from steelyard.stats.paired import from_resamples, paired_means


@pytest.mark.parametrize("items", [3, 20, 500, 5000])
def test_continuous_items_get_scipys_paired_t_test(items):
    old, new = np.random.default_rng(items).normal([[0], [0.2]], 1, (2, items))
    expected, found = stats.ttest_rel(new, old), paired_means(old.tolist(), new.tolist())
    assert found.p == pytest.approx(expected.pvalue)
    assert found.difference / found.spread == pytest.approx(expected.statistic / items**0.5)
    low, high = expected.confidence_interval()
    assert found.interval[0] <= low + 1e-12 < high - 1e-12 <= found.interval[1]
    if items >= 500:
        assert found.interval == pytest.approx((low, high), abs=0.06 * (high - low))


@pytest.mark.parametrize(("gains", "losses"), [(0, 1), (6, 0), (12, 5), (7, 7), (3000, 3200)])
def test_binary_items_get_the_exact_test(gains, losses):
    old, new = [0] * gains + [1] * losses + [1] * 9, [1] * gains + [0] * losses + [1] * 9
    assert paired_means(old, new).p == pytest.approx(stats.binomtest(gains, gains + losses).pvalue)


def test_with_no_losses_the_upper_end_is_wilsons():
    upper = stats.binomtest(0, 50).proportion_ci(method="wilson").high
    assert paired_means([1] * 50, [1] * 50).interval == pytest.approx((-upper, upper))


def test_items_that_all_move_alike_leave_room_for_one_that_would_not():
    found = paired_means([1.0, 2.0, 3.0], [2.0, 3.0, 4.0])
    assert (found.difference, found.p) == (1, pytest.approx(0.25))
    assert found.interval[0] < 0


def test_rounding_is_no_difference():
    old = [n / 7 for n in range(1, 200)]
    assert paired_means(old, [each * (1 + 2e-16) for each in old]).p == pytest.approx(1)
    assert paired_means(old, [each + 10 for each in old]).spread == 0


def test_one_item_has_no_interval():
    assert paired_means([1], [3])[:3] == (2, None, None)


def test_a_reducer_that_often_fails_on_resamples_gives_no_interval():
    assert from_resamples(0, 1.0, [0.9, None, 1.1, None] * 50, 30).interval is None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("items", [20, 164])
def test_intervals_cover_and_equals_are_seldom_called_different(kind, items):
    least = 0.9 if items == 20 and kind is not binary else 0.93
    covered, different = simulate(kind, items, 0, 1000)
    assert covered >= least
    assert different <= 0.06
    assert simulate(kind, items, 0.1, 1000)[0] >= least


def test_holm_steps_down_and_passes_over_what_was_not_tested():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])


def test_effect_labels():
    labels = [effect_label(d) for d in (0.19, -0.2, 0.5, -0.8, float("inf"))]
    assert labels == ["negligible", "small", "medium", "large", "large"]


def test_the_items_needed_give_a_power_of_80_percent():
    needed = items_needed(0.1, 1 / 50**0.5, 0, 50)
    power = stats.nct.sf(stats.t.isf(0.025, needed - 1), needed - 1, 0.1 * needed**0.5)
    assert power == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("scale", [10**25, 1e-300, 1e300])
def test_the_scale_of_the_figures_changes_no_conclusion(scale):
    old, new = [0] * 6, [1, 2, 3, 5, 8, 13]
    plain, scaled = paired_means(old, new), paired_means(old, [scale * each for each in new])
    assert scaled.p == pytest.approx(plain.p)
    assert [each / scale for each in scaled.interval] == pytest.approx(plain.interval)
