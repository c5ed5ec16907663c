import pytest

from steelyard.core.errors import InputError
from steelyard.suites.code.curation.selection import (
    Criteria,
    Measured,
    clusters_of,
    select,
    variation_of,
)

MILLIONS = [100, 98, 95, 50, 48, 20, 19, 18, 5, 4.9]


def measured(millions):
    return [Measured(f"s{each}", 1, [round(each * 1e6)]) for each in millions]


def test_clusters_of_3_2_3_2_score_30_50_80_100_under_their_slowest_members():
    references = select(measured(MILLIONS[::-1]), Criteria())
    assert [(each.source, each.solutions, each.score) for each in references] == [
        ("s100", 3, 30),
        ("s50", 2, 50),
        ("s20", 3, 80),
        ("s5", 2, 100),
    ]


def test_copies_weigh_as_often_as_they_occur():
    solutions = [Measured("slow", 9, [10**8]), Measured("fast", 1, [10**6])]
    assert [each.score for each in select(solutions, Criteria(min_clusters=2))] == [90, 100]


@pytest.mark.parametrize(
    ("millions", "clusters"),
    [
        ([1, 0.701], 1),  # the cut is at 0.2 + sqrt(10,000 / 1,000,000)
        ([1, 0.699], 2),
        ([100, 79.1], 1),
        ([100, 78.9], 2),
        ([0.015, 0.0001], 1),
        ([100, 85, 72, 61, 52], 1),  # each drop is from the one before
    ],
)
def test_a_cut_needs_a_larger_drop_where_costs_are_small(millions, clusters):
    assert len(clusters_of(measured(millions), 0.2)) == clusters


@pytest.mark.parametrize(
    ("solutions", "reason"),
    [
        ([], "too_few_solutions"),
        (measured(MILLIONS[1:]), "too_few_solutions"),
        (measured([*MILLIONS, 0.009999]), "too_light"),
        ([*measured(MILLIONS), Measured("noisy", 1, [900_000, 1_100_000])], "too_variable"),
        (measured([*MILLIONS[:8], 17, 16]), "too_few_clusters"),
    ],
)
def test_a_dropped_task_has_its_reason(solutions, reason):
    assert select(solutions, Criteria()).reason == reason


def test_a_solution_of_exactly_the_least_cost_is_allowed():
    assert len(select(measured([*MILLIONS, 0.01]), Criteria())) == 5


def test_variation_passes_over_the_noisiest_hundredth():
    noisy = Measured("noisy", 1, [90, 110])
    assert variation_of([noisy]) == pytest.approx(0.1)
    assert variation_of([noisy, Measured("steady", 200, [100, 100])]) == 0


@pytest.mark.parametrize("given", [{"min_clusters": 0}, {"base": 20}, {"max_variation": -1}])
def test_impossible_criteria_name_their_flag(given):
    with pytest.raises(InputError, match="--" + next(iter(given)).replace("_", "-")):
        Criteria(**given)
