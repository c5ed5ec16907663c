import pytest

from steelyard.suites.pairs.static.analysis import analyse

LANGUAGES = ("a", "b")


def test_a_lead_on_unchecked_pairs_is_no_claim():
    equivalent = {f"same{n}": {"Correctness": (0.5, 0.7 + n / 100)} for n in range(8)}
    others = {f"other{n}": {"Correctness": (1.0, 0.1 + n / 100)} for n in range(20)}
    found = analyse(equivalent | others, "arithmetic", equivalent, LANGUAGES)
    assert found.metrics["Correctness"].interval[0] > 1
    claim = found.claims["Correctness"]
    assert (claim.ahead, claim.pairs) == ("b", 8)
    assert claim.interval[1] < 1


def test_a_claim_must_survive_the_correction():
    sizes = [(10, 12), (10, 13), (10, 11), (10, 15)]
    pairs = {str(n): {"CompressedSize": s, "ModelTokens": s} for n, s in enumerate(sizes)}
    claim = analyse(pairs, "geometric", pairs, LANGUAGES).claims["ModelTokens"]
    assert claim.p < 0.05 < claim.p_holm
    assert claim.ahead is None


def test_a_score_of_zero_is_a_tie_only_in_the_published_mode():
    pairs = {"x": {"Correctness": (0.9, 0.3)}, "y": {"Correctness": (0.9, 0.0)}}
    assert analyse(pairs, "geometric", (), LANGUAGES).overall.ratio == pytest.approx(3)
    assert analyse(pairs, "arithmetic", (), LANGUAGES).overall.ratio == pytest.approx(2)
