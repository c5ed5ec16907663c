import math
import random
from statistics import median

import pytest
from scipy import stats

from steelyard.stats.ratios import (
    Ratio,
    Series,
    Stopping,
    have_settled,
    look_number,
    paired_ratio,
    relative_to,
    unpaired_ratios,
)


def noisy(chance, scale):
    """A tenth of the runs are disturbed."""
    return scale * math.exp(chance.gauss(0, 0.05) + (chance.random() < 0.1) * chance.random() / 2)


def sequential(chance, true_ratio, stopping, most):
    old, new = [], []
    for _ in range(most):
        old.append(noisy(chance, 1))
        new.append(noisy(chance, true_ratio))
        if found := stopping.early(old, new):
            return found
    return stopping.final(old, new)


def test_peeking_keeps_the_error_rate():
    chance = random.Random(1)
    found = [sequential(chance, 1, Stopping(0.0, 0.03), 100) for _ in range(600)]
    assert sum(not each.interval[0] <= 1 <= each.interval[1] for each in found) <= 0.05 * 600


def test_a_fifth_more_is_caught_in_twenty_rounds():
    chance = random.Random(2)
    found = [sequential(chance, 1.2, Stopping(0.1, 0.02), 20).verdict(0.1) for _ in range(300)]
    assert found.count("worse") >= 0.95 * 300


@pytest.mark.filterwarnings("ignore:Precision loss")
def test_the_paired_interval_is_scipys_for_a_trimmed_mean():
    chance = random.Random(3)
    old, new = ([noisy(chance, scale) for _ in range(20)] for scale in (1, 2))
    logs = [math.log(b / a) for a, b in zip(old, new, strict=True)]
    ratio = paired_ratio(old, new, 0.05)
    assert math.log(ratio.value) == pytest.approx(stats.trim_mean(logs, 0.2))
    # Yuen's test against a constant has the same standard error.
    test = stats.ttest_ind(logs, [math.log(ratio.interval[0])] * 20, trim=0.2, equal_var=False)
    assert test.pvalue == pytest.approx(0.05)


@pytest.mark.parametrize("runs", [1, 2])
def test_a_gross_slowdown_shows_in_any_number_of_runs(runs):
    old = [1.0, 1.2][:runs]
    for factor, verdict in (1.5, "inconclusive"), (10, "worse"):
        new = [factor * each for each in (1.2, 1.0)][:runs]
        (unpaired,) = unpaired_ratios([(Series(old[0], old), Series(new[0], new))])
        assert {paired_ratio(old, new, 0.03).verdict(0.1), unpaired.verdict(0.1)} == {verdict}


def test_a_whole_suite_of_three_repeats_seldom_cries_wolf():
    chance = random.Random(4)

    def series():
        runs = [noisy(chance, 1) for _ in range(3)]
        return Series(sorted(runs)[1], runs)

    suites = [unpaired_ratios([(series(), series()) for _ in range(12)]) for _ in range(300)]
    assert sum(any(r.verdict(0.1) == "worse" for r in suite) for suite in suites) <= 0.05 * 300


def settled(chance, true_ratio):
    """The machine's speed changes with each round, and the ratio a little with each run."""
    own, reference, scale = [], [], true_ratio * math.exp(chance.gauss(0, 0.015))
    while True:
        speed = math.exp(chance.gauss(0, 0.15))
        own.append(noisy(chance, speed * scale))
        reference.append(noisy(chance, speed))
        ratios = [a / b for a, b in zip(own, reference, strict=True)]
        if (len(own) == 3 or look_number(len(own))) and have_settled(ratios, 0.05):
            return relative_to(*(Series(median(each), each) for each in (reference, own)))


def test_runs_that_settle_catch_a_fifth_more_and_seldom_cry_wolf():
    chance = random.Random(5)
    trials = [[settled(chance, each) for each in (1, 1, 1.2)] for _ in range(300)]
    alarms, catches = (
        sum(unpaired_ratios([(runs[0], runs[n])])[0].verdict(0.1) == "worse" for runs in trials)
        for n in (1, 2)
    )
    assert alarms <= 0.02 * 300
    assert catches >= 0.95 * 300


def test_rounds_stop_at_once_when_steady_and_in_the_end_when_not():
    assert have_settled([1.0, 1.01, 1.0], 0.05)
    assert [have_settled([1.0, 3.0] * pairs, 0.05) for pairs in (24, 36)] == [False, True]


@pytest.mark.parametrize(
    ("value", "interval", "verdict"),
    [
        (1.2, (1.02, 1.4), "worse"),
        (1.5, (0.9, 2.5), "inconclusive"),
        (1.5, None, "inconclusive"),
        (1.05, (1.04, 1.06), "same"),
        (1.0, (0.8, 1.25), "inconclusive"),
        (0.8, (0.7, 0.95), "better"),
    ],
)
def test_verdicts(value, interval, verdict):
    assert Ratio(value, interval).verdict(0.1) == verdict
