"""The engine's rules, on users' own functions. They hold here, and on a team's server."""

import subprocess

import pytest
from support.commands import ROOT
from support.jobs import DOUBLE, SCORING, doubling
from support.seed import seed_example
from support.tasks import needs_linux
from support.team import Team, postgres

from steelyard import Benchmark, Dataset, IncompleteError, InputError, Item, evaluate, use


@pytest.fixture(
    scope="module", autouse=True, params=["processes and SQLite", "Dask and PostgreSQL"]
)
def is_here(request, tmp_path_factory):
    if "SQLite" in request.param:
        yield True
        return
    folder = tmp_path_factory.mktemp("team")
    with postgres() as server, Team(folder, f"--database={server.database('rules')}") as team:
        team.worker("both", "--slots=2").wait_for("is in the pool")
        use(config=team.config)
        yield False
        use()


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


def test_the_evaluator_is_told_the_cause(module):
    telling = """
        def raising(x): return {}[x]
        def tell(request):
            error = request.candidate.error
            told = f"{request.candidate.state} {error} {'{}[x]' in error.traceback}"
            return ItemResult(outcome=told, metrics={"right": 0})
    """
    jobs = module(SCORING, telling)
    summary = evaluate(doubling(jobs, 1, evaluator=jobs.tell), jobs.raising).summary
    assert summary.evidence == ["failed KeyError: 0 True"]


@needs_linux
def test_a_candidate_that_runs_out_of_memory_fails_that_item_alone(module):
    hungry = """
        import os, time
        @program(memory_mb=300)
        def hungry(x):
            hoard = []
            while x == 1: hoard.append(b"x" * 10_000_000)
            if x == 2: b"x" * 320_000_000
            if x == 3: bytes(1 << 60)
            if x == 4: os.kill(os.getpid(), 9)
            return 2 * x
    """
    jobs = module(SCORING, hungry)
    outcomes = evaluate(doubling(jobs, 6), jobs.hungry, workers=1).summary.evidence
    assert outcomes == ["answered", "memory", "memory", "memory", "crash", "answered"]


def test_a_worker_killed_once_from_outside_costs_no_score(module):
    unlucky = """
        import os
        def unlucky(x):
            if x == 2 and not os.path.exists(__file__ + ".killed"):
                open(__file__ + ".killed", "w").close()
                os.kill(os.getpid(), 9)
            return 2 * x
    """
    jobs = module(SCORING, unlucky)
    assert evaluate(doubling(jobs), jobs.unlucky).summary.metrics == {"rate": 1}


def test_stages_may_be_async_and_setup_runs_once_in_each_worker(module, tmp_path):
    waiting = """
        import asyncio, os
        async def load():
            with open("setups", "a") as log: print(os.getpid(), file=log)
            return asyncio.get_running_loop(), 2
        @program(setup=load)
        async def double(x, loaded):
            await asyncio.sleep(0.01)
            assert asyncio.get_running_loop() is loaded[0]
            return loaded[1] * x
        async def slow_score(request): return score(request)
        async def slow_reduce(request): return reduce(request)
    """
    jobs = module(SCORING, waiting)
    benchmark = doubling(jobs, 60, evaluator=jobs.slow_score, reducer=jobs.slow_reduce)
    assert evaluate(benchmark, jobs.double, workers=2).summary.metrics == {"rate": 1}
    workers = (tmp_path / "setups").read_text().split()
    assert len(workers) == len(set(workers)) == 2


def test_a_failing_setup_is_never_a_score(module):
    jobs = module(SCORING, "@program(setup=lambda: open('weights'))\ndef double(x): return 2 * x")
    with pytest.raises(IncompleteError, match=r"(?s)setup of the candidate double.*weights"):
        evaluate(doubling(jobs), jobs.double)


def test_artifacts_reach_the_next_stage_and_no_other_item(module, tmp_path):
    writing = """
        import os
        from pathlib import Path
        def double(x):
            assert os.listdir("results") == []
            if x % 2: Path("results/log.txt").write_text(f"log {x}")
            return int(Path("factor").read_text()) * x
        def keep(request):
            assert os.listdir() == ["results"] and os.listdir("results") == []
            os.mkdir("results/deep")
            for path in request.candidate.artifacts.values():
                Path("results/deep/copy.txt").write_text(path.read_text())
            return score(request)
        def gather(request):
            found = [{k: p.read_text() for k, p in i.artifacts.items()} for i in outcomes(request)]
            return Summary(metrics=reduce(request).metrics, evidence=found)
    """
    (tmp_path / "factor").write_text("2")
    jobs = module(SCORING, writing)
    summary = evaluate(
        doubling(jobs, evaluator=jobs.keep, reducer=jobs.gather), jobs.double
    ).summary
    copy = "results/deep/copy.txt"
    assert summary.evidence == [{}, {copy: "log 1"}, {}, {copy: "log 3"}]
    assert summary.metrics == {"rate": 1}
    assert not (tmp_path / "results").exists()


def test_a_file_that_only_our_folder_hides_is_never_a_score(module, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/factor").write_text("2")
    jobs = module(SCORING, "def double(x): return x * int(open('results/factor').read())")
    with pytest.raises(InputError, match="results/factor is out of reach"):
        evaluate(doubling(jobs), jobs.double)


def test_files_are_frozen_with_their_dataset(module, tmp_path):
    reading = """
        from pathlib import Path
        def shout(path: Path) -> str:
            text = path.read_text().upper() + path.suffix
            path.write_text("spoiled")
            return text
        def same_text(request):
            right = request.candidate.value == request.item.reference.read_text()
            return ItemResult(metrics={"right": right})
    """
    jobs = module(SCORING, reading)
    (question := tmp_path / "q.txt").write_text("hi")
    (answer := tmp_path / "a.txt").write_text("HI.txt")

    def benchmark():
        dataset = Dataset(name="files", items=[Item("a", question, answer)])
        return doubling(jobs, dataset=dataset, evaluator=jobs.same_text)

    first = evaluate(benchmark(), jobs.shout, repeats=3, workers=1)
    assert first.summary.metrics == {"rate": 1}
    question.write_text("ho")
    edited = evaluate(benchmark(), jobs.shout)
    assert (edited.dataset.number, edited.summary.metrics) == (2, {"rate": 0})
    question.unlink()
    assert evaluate(str(first.benchmark), jobs.shout).summary.metrics == {"rate": 1}


def test_a_candidate_cannot_change_what_the_evaluator_sees(module):
    jobs = module(
        SCORING,
        "def clearing(x): x.clear()",
        "def size(request): return ItemResult(metrics={'right': len(request.item.input)})",
    )
    dataset = Dataset(name="lists", items=[Item("a", [1, 2])])
    benchmark = doubling(jobs, dataset=dataset, evaluator=jobs.size)
    assert evaluate(benchmark, jobs.clearing).summary.metrics == {"rate": 2}


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ("def f(x: Annotated[int, Field(lt=2)]): pass", r"cannot take 2 items.*i2 \(Input should"),
        ("def f(x, y): pass", "takes 2 arguments"),
        ("def f(x: 'Unknown'): pass", "a type that cannot be used"),
    ],
)
def test_items_are_checked_against_the_candidate_before_the_run(
    module, is_here, candidate, message
):
    jobs = module(SCORING, "from typing import Annotated\nfrom pydantic import Field", candidate)
    with pytest.raises(InputError, match=message):
        evaluate(doubling(jobs), jobs.f)
    # A server publishes first, as a pool may have no worker to check with yet.
    with pytest.raises(InputError, match="No candidate f is published" if is_here else message):
        evaluate(doubling(jobs), "f")


@needs_linux
def test_runtime_stands_beside_the_summary(module):
    costly = """
        import time
        def costly(x):
            if x == 9: time.sleep(0.3); b"x" * 200_000_000
            return 2 * x
    """
    jobs = module(SCORING, costly)
    evaluation = evaluate(doubling(jobs, 10), jobs.costly)
    runtime = evaluation.runtime
    assert runtime.wall_s["p90"] < 0.3 <= runtime.wall_s["p99"] == runtime.wall_s["max"]
    assert runtime.cpu_s["max"] < runtime.wall_s["max"] - 0.25
    assert runtime.peak_memory_bytes > 200_000_000
    assert 0 < runtime.trials_per_s < 10 / 0.3
    assert evaluation.summary.metrics == {"rate": 1}
