import pytest

from steelyard.suites.code.oracles import close, tolerance


@pytest.mark.parametrize(
    ("expected", "atol"),
    [(1.0, 1e-6), ([1.0], 1e-6), ((1.0, 2.0), 1e-6), ([], 0), ((), 0), ([1.0, 2], 0), (1, 0)],
)
def test_only_floats_get_a_tolerance_that_the_task_did_not_give(expected, atol):
    assert (tolerance(0, [expected]), tolerance(0.5, [expected])) == (atol, 0.5)


def test_a_close_output_has_the_expected_type_and_length():
    outputs = [[1.0000005], [1.00001], (1.0,), [1.0, 1.0], []]
    assert [close(each, [1.0], 1e-6) for each in outputs] == [True, False, False, False, False]
