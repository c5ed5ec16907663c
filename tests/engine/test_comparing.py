import pytest
from scipy import stats
from support.jobs import DOUBLE, SCORING, doubling

from steelyard import (
    Dataset,
    InputError,
    Item,
    Metric,
    compare,
    evaluate,
    export,
    rank,
    rescore,
)

CANDIDATES = """
def tenth_wrong(x): return 2 * x + (x % 10 == 0)
def one_wrong(x): return 2 * x + (x == 1)
def noisy(x): return 2 * x + (x * 7 % 11) / 10
def noisier(x): return 2 * x + (x * 5 % 13) / 5
"""
ERRORS = """
from pathlib import Path
from statistics import fmean, median
def error(request):
    miss = request.candidate.value - request.item.reference
    Path("results/miss").write_text(str(miss))
    return ItemResult(metrics={"squared": miss**2})
def errors(request):
    items = outcomes(request)
    rmse = fmean(item.result.metrics["squared"] for item in items) ** 0.5
    middle = median(float(item.artifacts["results/miss"].read_text()) for item in items)
    return Summary(metrics={"rmse": rmse, "median": middle, "contrary": -rmse})
"""
RMSE, MEDIAN = Metric("rmse", "lower", "squared"), Metric("median", "lower")


@pytest.fixture
def jobs(module):
    return module(SCORING, DOUBLE, CANDIDATES, ERRORS)


def by_error(jobs, *metrics):
    return doubling(jobs, 40, evaluator=jobs.error, reducer=jobs.errors, metrics=metrics)


def test_a_real_difference_with_its_items_and_tags(jobs):
    items = [Item(f"i{n}", n, 2 * n, ["odd" if n % 2 else "even"]) for n in range(200)]
    benchmark = doubling(jobs, dataset=Dataset("tagged", items))
    old, new = evaluate(benchmark, jobs.tenth_wrong), evaluate(benchmark, jobs.one_wrong)
    comparison = compare(old, new)
    rate = comparison.metrics["rate"]
    assert (rate.baseline, rate.candidate, rate.verdict) == (0.9, 0.995, "better")
    assert rate.interval[0] < rate.difference == pytest.approx(0.095)
    assert rate.p == pytest.approx(stats.binomtest(20, 21).pvalue)
    assert (len(rate.fixed), rate.broken, rate.effect) == (20, ["i1"], "small")
    assert (rate.by_tag["even"].baseline, rate.by_tag["odd"].candidate) == (0.8, 0.99)
    assert "20 fixed: i0, i10" in str(comparison)
    assert (comparison.regressions, compare(new, old).regressions) == ([], ["rate"])


def test_a_small_difference_is_inconclusive_until_there_are_enough_items(jobs):
    def verdict(size):
        benchmark = doubling(jobs, size)
        evaluations = (evaluate(benchmark, each) for each in (jobs.double, jobs.one_wrong))
        return compare(*evaluations).metrics["rate"]

    few, many = verdict(30), verdict(1000)
    assert (few.verdict, many.verdict, many.items_needed) == ("inconclusive", "same", None)
    assert few.items_needed > 30


def test_repeats_of_a_deterministic_metric_narrow_nothing(jobs):
    def found(repeats):
        pair = (
            evaluate(by_error(jobs, RMSE), f, repeats=repeats) for f in (jobs.noisy, jobs.noisier)
        )
        return compare(*pair).metrics["rmse"]

    assert found(1) == found(30)


def test_metrics_are_corrected_together_and_may_be_resampled(jobs):
    benchmark = by_error(jobs, RMSE, MEDIAN)
    old, new = evaluate(benchmark, jobs.noisy), evaluate(benchmark, jobs.noisier)
    rmse, median = compare(old, new).metrics.values()
    squares = [[(f(x) - 2 * x) ** 2 for x in range(40)] for f in (jobs.noisier, jobs.noisy)]
    assert rmse.p == pytest.approx(2 * stats.ttest_rel(*squares).pvalue)
    assert (rmse.verdict, rmse.measured_in, median.verdict) == ("worse", "squared", "worse")
    assert 0 < median.interval[0] < median.candidate - median.baseline < median.interval[1]


def test_a_verdict_never_contradicts_the_summaries(jobs):
    benchmark = by_error(jobs, Metric("contrary", "lower", "squared"))
    old, new = evaluate(benchmark, jobs.noisy), evaluate(benchmark, jobs.noisier)
    found = compare(old, new).metrics["contrary"]
    assert found.candidate < found.baseline
    assert (found.verdict, found.caveat) == ("better", "it moved against the mean of squared")


@pytest.mark.parametrize("item_metric", [None, "misspelt"])
def test_a_total_regression_fails_the_gate_without_an_item_metric(jobs, item_metric):
    benchmark = doubling(jobs, 200, metrics=[Metric("rate", "higher", item_metric)])
    old, new = evaluate(benchmark, jobs.double), evaluate(benchmark, lambda x: 1 / 0)
    assert compare(old, new).regressions == ["rate"]
    assert compare(old, old).metrics["rate"].verdict == "same"


def test_a_version_stands_for_its_evaluation_on_the_shared_benchmark(jobs):
    for size, candidate in (4, jobs.double), (4, jobs.noisy), (5, jobs.double):
        evaluate(doubling(jobs, size), candidate)
    assert compare("double@1", "noisy@1").items == compare("noisy@1", "double@1").items == 4


def test_a_missing_metric_fails_the_gate(jobs):
    benchmark = by_error(jobs, RMSE, Metric("absent", "lower"))
    only = evaluate(benchmark, jobs.noisy)
    assert compare(only, only).regressions == ["absent"]


def test_different_benchmarks_are_not_compared_until_rescored(jobs):
    old = evaluate(doubling(jobs, 40), jobs.noisy)
    new = evaluate(by_error(jobs, RMSE), jobs.double)
    with pytest.raises(InputError, match="differ in the evaluator error, the reducer errors"):
        compare(old, new)
    assert compare(rescore(old, by_error(jobs, RMSE)), new).metrics["rmse"].verdict == "better"


def test_time_counts_only_when_asked(module):
    jobs = module(SCORING, DOUBLE, "import time\ndef slow(x): time.sleep(0.02); return 2 * x")
    old, new = (evaluate(doubling(jobs, 30), each) for each in (jobs.double, jobs.slow))
    assert compare(old, new).regressions == []
    assert compare(old, new, costs=["wall_s", "peak_memory_bytes"]).regressions == ["wall_s"]


@pytest.mark.parametrize("name", ["baseline.json", "baseline.json.gz"])
def test_an_exported_baseline_compares_alike_in_another_store(jobs, tmp_path, monkeypatch, name):
    benchmark = by_error(jobs, RMSE, MEDIAN)
    old = evaluate(benchmark, jobs.noisy)
    at_home = compare(old, evaluate(benchmark, jobs.noisier)).metrics
    export(old, tmp_path / name)
    monkeypatch.setenv("STEELYARD_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(InputError, match="needs its reducer"):
        compare(tmp_path / name, tmp_path / name)
    assert compare(tmp_path / name, evaluate(benchmark, jobs.noisier)).metrics == at_home


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format"', '"form"', "not an exported evaluation"),
        ('"version":1,', '"version":2,', "newer Steelyard"),
        ('"ids":["i0",', '"ids":[', "do not fit together"),
        ("}", "", "not an exported evaluation"),
    ],
)
def test_a_damaged_export_is_refused(jobs, tmp_path, old, new, message):
    export(evaluation := evaluate(doubling(jobs), jobs.double), path := tmp_path / "b.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        compare(path, evaluation)


def test_a_ranking_shows_what_cannot_be_told_apart(jobs):
    benchmark = doubling(jobs, 200)
    for candidate in jobs.tenth_wrong, jobs.double, jobs.one_wrong, jobs.double:
        evaluate(benchmark, candidate)
    places = [(p.rank, str(p.evaluation.candidate), p.tied_with) for p in rank(benchmark).places]
    assert places == [
        (1, "double@1", ["one_wrong@1"]),
        (1, "one_wrong@1", ["double@1"]),
        (3, "tenth_wrong@1", []),
    ]
