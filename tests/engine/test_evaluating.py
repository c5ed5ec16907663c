"""The engine's rules, on users' own functions."""

import subprocess

import pytest
from support.commands import ROOT
from support.jobs import DOUBLE, SCORING, doubling
from support.seed import seed_example

from steelyard import Benchmark, Dataset, IncompleteError, InputError, Item, evaluate


def test_the_seeds_text_example(module):
    jobs = module(seed_example())
    items = [Item(id=w, input={"text": w}, reference={"label": w[0].lower()}) for w in ("Ab", "cd")]
    dataset = Dataset(name="words", items=items)
    text = Benchmark(
        name="text", dataset=dataset, evaluator=jobs.score_label, reducer=jobs.reduce_labels
    )
    summary = evaluate(text, jobs.label).summary
    assert summary.metrics == {"match_rate": 1.0, "mismatches": 0}
    assert summary.evidence == {"items": ["Ab", "cd"]}


def test_the_seeds_numbers_example(module):
    jobs = module(seed_example())
    items = [Item(f"n{n}", {"value": n, "fail": n == 2}, {"target": 2 * n}) for n in (1, 2, 3, 4)]
    numbers = Benchmark(
        name="numbers",
        dataset=Dataset(name="numbers", items=items),
        evaluator=jobs.score_number,
        reducer=jobs.reduce_numbers,
        protocol={"failure_penalty": 100},
    )
    assert evaluate(numbers, jobs.predict).summary.metrics == {"rmse": 5.0, "failed_items": 1}


def test_our_text_example(module):
    example = module((ROOT / "examples/text/initials.py").read_text())
    assert evaluate(example.benchmark, example.first_character).summary.metrics["mismatches"] == 3
    assert evaluate(example.benchmark, example.first_letter).summary.metrics["mismatches"] == 0


def test_a_candidates_failure_is_scored_and_fails_that_item_alone(module):
    jobs = module(
        SCORING,
        """
        import os, sys
        @program(timeout_s=1)
        def unreliable(x: int) -> int:
            if x == 101: raise ValueError
            if x == 102: os.abort()
            if x == 103: sum(range(10**12))
            if x == 104: return "text"
            if x == 105: sys.exit(0)
            return 2 * x
        """,
    )
    summary = evaluate(doubling(jobs, 200), jobs.unreliable).summary
    assert summary.evidence[101:106] == [
        "exception",
        "crash",
        "timeout",
        "invalid_output",
        "exception",
    ]
    assert summary.metrics == {"rate": 195 / 200}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1 / 0", r"(?s)failed on the item i2:.*jobs.py.*1 / 0.*ZeroDivisionError"),
        ("__import__('os').abort()", "died of signal 6 .* on the item i2"),
        ("__import__('time').sleep(60)", "took more than 1 s on the item i2"),
        ("return ItemResult(metrics={'right': float('nan')})", "the value nan on the item i2"),
        ("return {}", "returned a dict on the item i2"),
    ],
)
def test_an_evaluators_failure_is_never_a_score(module, fault, message):
    faulty = f"""
        @program(timeout_s=1)
        def faulty(request):
            if request.item.id == "i2":
                {fault}
            return score(request)
    """
    jobs = module(SCORING, DOUBLE, faulty)
    with pytest.raises(IncompleteError, match=message):
        evaluate(doubling(jobs, evaluator=jobs.faulty), jobs.double)


def test_a_reducers_failure_leaves_no_summary(module):
    jobs = module(SCORING, DOUBLE, "def faulty(request): raise KeyError('gone')")
    with pytest.raises(IncompleteError, match=r"(?s)The reducer faulty failed:.*KeyError"):
        evaluate(doubling(jobs, reducer=jobs.faulty), jobs.double)


def test_a_candidate_runs_again_on_every_evaluation(module, tmp_path):
    reading = "def scaled(x): return x * int(open(__file__ + '.factor').read())"
    jobs = module(SCORING, reading)
    rates = []
    for factor in "23":
        (tmp_path / "jobs.py.factor").write_text(factor)
        rates.append(evaluate(doubling(jobs), jobs.scaled).summary.metrics["rate"])
    assert rates == [1, 0.25]


def test_repeats_reduce_to_their_mean(module):
    jobs = module(
        SCORING,
        DOUBLE,
        "def odd(request): return ItemResult(metrics={'right': request.repeat % 2})",
    )
    evaluation = evaluate(doubling(jobs, evaluator=jobs.odd), jobs.double, repeats=4)
    assert (evaluation.trials, evaluation.summary.metrics) == (16, {"rate": 0.5})


def test_an_evaluator_can_take_an_items_trials_together(module):
    together = """
        @program(together=True)
        def count(requests):
            return [ItemResult(metrics={"right": len(requests) + r.repeat}) for r in requests]
    """
    jobs = module(SCORING, DOUBLE, together)
    evaluation = evaluate(doubling(jobs, evaluator=jobs.count), jobs.double, repeats=3)
    assert evaluation.summary.metrics == {"rate": 4}


def test_an_exclusive_trial_runs_alone(module):
    alone = """
        import os, time
        @program(exclusive=True)
        def alone(x):
            os.mkdir(__file__ + ".busy")
            time.sleep(0.1)
            os.rmdir(__file__ + ".busy")
            return 2 * x
    """
    jobs = module(SCORING, alone)
    assert evaluate(doubling(jobs, 8), jobs.alone, workers=4).summary.metrics == {"rate": 1}


def test_provenance_is_recorded(module):
    jobs = module(SCORING, DOUBLE)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init"], ["add", "jobs.py"], [*identity, "commit", "-m", "Add jobs"]:
        subprocess.run(["git", *command], check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    clean = evaluate(doubling(jobs), jobs.double).provenance
    assert clean["source"] == {"commit": commit, "dirty": False}
    assert clean["packages"]["pytest"] == pytest.__version__
    jobs = module(SCORING, DOUBLE, "# edited")
    assert evaluate(doubling(jobs), jobs.double).provenance["source"]["dirty"]


@pytest.mark.parametrize(
    ("items", "message"),
    [([], "words is empty"), ([Item("a", 1), Item("b", 1), Item("a", 2)], "duplicate ids: a")],
)
def test_a_bad_dataset_is_refused_by_name(items, message):
    with pytest.raises(InputError, match=message):
        Dataset(name="words", items=items)
