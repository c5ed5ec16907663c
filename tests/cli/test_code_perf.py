import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.commands import steelyard, steelyard_json, write_rows
from support.efficiency import (
    LINEAR,
    NUMBERS,
    QUADRATIC,
    SORTING,
    TWICE,
    heavy_row,
    needs_valgrind,
    twice_task,
)
from support.providers import Provider, Reply
from support.tasks import needs_linux, program

pytestmark = [needs_linux, needs_valgrind]

WRONG = program("return False")
WRONG_WHEN_HEAVY = program(f"if len(x) > 100: return True\n{TWICE}")
CUBIC = program("return any(a == b and c == c for i, a in enumerate(x) for b in x[:i] for c in x)")
SLOWISH = program(f"for _ in range(4): [a == b for a in x for b in x]\n{TWICE}")
MIXED = [LINEAR, WRONG, SORTING, QUADRATIC, WRONG_WHEN_HEAVY, CUBIC, SLOWISH, f"# again\n{LINEAR}"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    write_rows(folder / "tasks.jsonl", [twice_task(f"T/{n}") for n in range(5)])
    broken = heavy_row("T/3", [program("raise ValueError")], [100])
    tried = [QUADRATIC, SORTING, TRIED]  # a reference's examples cost nothing either
    rows = [
        *(heavy_row(f"T/{n}", tried) for n in range(3)),
        broken,
        heavy_row("T/4"),
        heavy_row("T/9"),
    ]
    write_rows(folder / "heavy.jsonl", rows)
    return folder


def perf(folder, name, samples, *flags, run=steelyard_json, **environment):
    rows = [{"task_id": t, "solution": text} for t, texts in samples.items() for text in texts]
    given = ["--samples", write_rows(folder / f"{name}.jsonl", rows)] if samples else []
    files = ["--dataset=heavy.jsonl", "--tasks=tasks.jsonl", "--meter=cachegrind", *given]
    return run(
        "code",
        "perf",
        *files,
        "--min_correct=2",
        "--max_profile=7",
        *flags,
        cwd=folder,
        **environment,
    )


@pytest.fixture(scope="module")
def mixed(folder):
    samples = {"T/0": [*MIXED, LINEAR], "T/1": [LINEAR, WRONG], "T/3": [LINEAR] * 2}
    result = perf(folder, "mixed", samples)
    return result, json.loads((folder / "mixed_evalperf_results.json").read_text())


def test_samples_are_placed_by_their_instructions(mixed):
    task = mixed[1]["eval"]["T/0"]
    assert [
        (each["outcome"], each["matching_cluster_idx"], each["dps"]) for each in task["results"]
    ] == [
        ("matched", 2, 100),
        ("failed_tests", None, None),
        ("matched", 1, 80),
        ("matched", 0, 30),
        ("wrong_answer", -1, 0),
        ("too_slow", -1, 0),
        ("too_slow", -1, 0),
        ("matched", 2, 100),
        ("not_profiled", None, None),
    ]
    linear, _, sorting, quadratic = (each["_num_cpu_instructions"] for each in task["results"][:4])
    assert 50 * len(NUMBERS) < linear < sorting / 2 < quadratic / 100
    assert [each["_num_cpu_instructions"] for each in task["ref"]] == [quadratic, sorting, linear]
    assert task["results"][3]["cpu_s"] > task["results"][0]["cpu_s"] > 0
    assert task["results"][0]["peak_memory_bytes"] > 1 << 20
    assert (task["dps"], task["n_profiled"]) == (pytest.approx(310 / 7), 7)


def test_a_sample_that_must_score_0_is_stopped_before_its_end(mixed):
    cubic, slowish = mixed[1]["eval"]["T/0"]["results"][5:7]
    assert cubic["cpu_s"] is cubic["_num_cpu_instructions"] is None
    assert slowish["_num_cpu_instructions"] is None


def test_tasks_that_cannot_be_scored_are_reported_and_are_no_zero(mixed, folder):
    result = mixed[0]
    assert result["summary"]["metrics"] == pytest.approx(
        {"dps": 310 / 7, "dps_norm": 300 / 7, "pass@1": (800 / 9 + 50 + 100) / 3}
    )
    assert (result["missing_tasks"], result["without_tests"]) == (["T/2", "T/4"], ["T/9"])
    assert (result["too_few_passed"], list(result["unscorable"])) == (["T/1"], ["T/3"])
    brief = json.loads((folder / "mixed_evalperf_results.brief.json").read_text())
    assert brief["summary"] == result["summary"]["metrics"]
    assert brief["eval"]["T/1"] == {"dps": None, "dps_norm": None, "pass@1": 50, "profiled": []}
    assert brief["eval"]["T/0"]["profiled"][1] == {"solution": SORTING, "matching_cluster_idx": 1}


TRIED = f"{LINEAR}\nassert not f(list(range(50_000)))\nprint(f([1, 1]))\n"
NEEDY = program(f"seen[0]\n{TWICE}", "seen = []") + "assert not seen.append(1)\n"


@pytest.fixture(scope="module")
def busy(folder):
    with ExitStack() as loops:
        for _ in range(2):
            loop = loops.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            loops.callback(loop.kill)
        samples = {"T/0": [*MIXED[:4], TRIED, NEEDY]}
        result = perf(folder, "busy", samples, STEELYARD_HOME=folder / "fresh")
    return json.loads((folder / result["results_file"]).read_text())["eval"]["T/0"]["results"]


def test_examples_cost_nothing_and_a_sample_that_needs_them_keeps_them(busy):
    tried, needy = busy[4:]
    assert (tried["dps"], tried["solution"]) == (100, TRIED)
    assert needy["outcome"] == "matched"


def test_a_fresh_run_beside_busy_loops_gives_the_same_scores(mixed, busy):
    first, second = mixed[1]["eval"]["T/0"]["results"][:4], busy[:4]
    assert [each["dps"] for each in first] == [each["dps"] for each in second]
    before, after = (
        [each["_num_cpu_instructions"] or 0 for each in run] for run in (first, second)
    )
    assert after == pytest.approx(before, rel=0.005)


def test_models_are_compared_on_the_tasks_that_both_qualify_for(folder, mixed):
    """By its own mean, the one that solves only the task that it is best at would lead."""
    narrow = perf(folder, "narrow", {"T/0": [SORTING] * 2, "T/1": [WRONG] * 2})
    broad = perf(folder, "broad", {"T/0": [LINEAR] * 2, "T/1": [QUADRATIC] * 2})
    assert [each["summary"]["metrics"]["dps"] for each in (narrow, broad)] == [80, 65]
    steelyard("benchmark", "export", narrow["evaluation"], "--output", folder / "narrow.json")
    comparison = steelyard_json("compare", folder / "narrow.json", broad["evaluation"])
    dps, details = comparison["metrics"]["dps"], comparison["details"]["dps"]
    assert (dps["baseline"], dps["candidate"], dps["difference"]) == (80, 100, 20)
    assert (details["shared_items"], details["win_rate"]) == (1, 1)
    ranking = steelyard_json("rank", "heavy-cachegrind")["ranking"]
    assert [(each["candidate"], each["win_rate"]) for each in ranking] == [
        ("broad@1", 1),
        ("narrow@1", 0.5),
        ("mixed@1", 0),
    ]


def test_only_the_first_samples_are_read_and_each_can_be_shown(folder, mixed):
    samples = {"T/0": [LINEAR, SORTING, WRONG]}
    flags = ["--n-samples=2", "--verbose"]
    out = perf(folder, "first", samples, *flags, run=steelyard).stdout
    assert "DPS:\t90.000\nDPS_norm:\t83.333\npass@1:\t100.000\n" in out
    assert out.split("\n")[0].split("  ")[-3:] == ["instructions", "CPU ms", "peak MB"]


def test_a_model_is_asked_and_scored(folder, mixed):
    with Provider(lambda seen: Reply(text=f"Quick:\n```python{LINEAR}```")) as provider:
        flags = ["--model=m", "--base-url", provider.url_for("openai"), "--id-range=0,1"]
        result = perf(
            folder, "", {}, *flags, "--evalperf_type=perf-instruct", "--lazy_evaluation=0"
        )
    assert (provider.requests[0].temperature, sum(seen.n for seen in provider.requests)) == (1, 100)
    assert result["summary"]["metrics"] == {"dps": 100, "dps_norm": 100, "pass@1": 100}
    name = "evalplus_results/heavy/m_openai_temp_1.0-perf-instruct_evalperf_results.json"
    assert result["results_file"] == name
    references = json.loads((folder / name).read_text())["eval"]["T/0"]["ref"]
    assert all(each["_num_cpu_instructions"] for each in references)
