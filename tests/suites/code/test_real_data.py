"""The judge on the published datasets, real model output, and samples with a known verdict."""

import gzip
import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.commands import shared, steelyard, write_rows
from support.tasks import needs_linux

from steelyard import Judge, compare

pytestmark = needs_linux

STEMS = {"humaneval": "HumanEvalPlus", "mbpp": "MbppPlus"}
FILES = {
    "starcoder2-humaneval": "",
    "starcoder2-mbpp": "",
    "qwen25coder7b-humaneval-n10": ".sanitized",
    "qwen25coder7b-mbpp-n10": ".sanitized",
    "chat-humaneval": ".sanitized",
}
# EvalPlus runs out of memory on its own copy of the expected outputs. The sample makes the same
# call as the reference.
PEERS_FAULTS = {"starcoder2-mbpp": [("Mbpp/255", "plus")]}
# One answer to Mbpp/599 takes 35 to 50 s of its 60: on a slow machine it sits at the limit.
ROOMY = {"EVALPLUS_TIMEOUT_PER_TASK": 180}


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def dataset_path(dataset):
    return shared(f"data/evalplus/{STEMS[dataset]}.jsonl.gz")


def evaluate(dataset, samples, output, *flags, **environment):
    environment[f"{dataset.upper()}_OVERRIDE_PATH"] = dataset_path(dataset)
    arguments = ["--dataset", dataset, "--samples", samples, "--output-file", output, *flags]
    steelyard("code", "evaluate", *arguments, **environment)
    return json.loads(output.read_text())


def statuses(results):
    return {
        task_id: [(row["base_status"], row["plus_status"], row["plus_fail_tests"]) for row in rows]
        for task_id, rows in results["eval"].items()
    }


@pytest.fixture(scope="module")
def judges():
    with ExitStack() as stack:
        yield {name: stack.enter_context(Judge(dataset_path(name), workers=1)) for name in STEMS}


@pytest.mark.parametrize(
    ("dataset", "md5"),
    [
        ("humaneval", "fe585eb4df8c88d844eeb463ea4d0302"),
        ("mbpp", "ee43ecabebf20deef4bb776a405ac5b1"),
    ],
)
def test_every_reference_solution_passes(tmp_path, dataset, md5):
    tasks = rows_of(dataset_path(dataset))
    rows = [{"task_id": row["task_id"], "completion": row["canonical_solution"]} for row in tasks]
    results = evaluate(dataset, write_rows(tmp_path / "s.jsonl", rows), tmp_path / "out.json")
    assert results["pass_at_k"] == {"base": {"pass@1": 1.0}, "plus": {"pass@1": 1.0}}
    assert (results["hash"], len(results["eval"])) == (md5, len(tasks))


def test_every_known_verdict(judges):
    cases = [row for row in rows_of(shared("data/cases/verdicts.jsonl")) if not row["sanitize"]]
    got, expected = {}, {}
    for case in cases:
        # Each copy differs, or they would share one verdict.
        copies = [f"{case['solution']}\ncopy_{n} = 0\n" for n in range(case.get("repeat", 1))]
        verdicts = judges[case["dataset"]].judge_many((case["task_id"], copy) for copy in copies)
        got[case["name"]] = {verdict.passed for verdict in verdicts}
        expected[case["name"]] = {case["expect"] == "pass"}
    assert len(cases) >= 30
    assert got == expected


@pytest.mark.parametrize(
    ("task_id", "source", "passes"),
    [
        ("Mbpp/2", "def similar_elements(a, b): return (x for x in a * 2 if x in b)", True),
        ("Mbpp/2", "def similar_elements(a, b): return a", False),
        ("Mbpp/2", "def similar_elements(a, b): return 0", False),
        ("Mbpp/787", "def text_match_three(text): return 'abbb' in text", True),
        ("Mbpp/787", "def text_match_three(text): return int('abbb' in text)", False),
        (
            "Mbpp/558",
            "def digit_distance_nums(a, b):\n"
            "    return sum(abs(int(x) - int(y)) for x, y in zip(f'{a:099}', f'{b:099}'))",
            True,
        ),
        ("Mbpp/581", "def surface_Area(edge, height): return edge * height", False),
        ("HumanEval/32", "def find_zero(xs): return float('nan')", False),
        ("HumanEval/32", "def find_zero(xs): return 1e308", False),
        (
            "HumanEval/130",
            "def tri(n):\n    return [(i + 1) * (i + 5) // 4 if i % 2 else 1 + i // 2"
            " for i in range(n + 1)]",
            True,
        ),
    ],
)
def test_special_rules(judges, task_id, source, passes):
    verdict = judges["mbpp" if "Mbpp" in task_id else "humaneval"].judge(task_id, source)
    assert (verdict.failure and verdict.failure.kind) == (None if passes else "wrong_answer")


@pytest.mark.parametrize("name", FILES)
def test_we_agree_with_evalplus(tmp_path, name):
    samples = shared(f"data/samples/{name}{FILES[name]}.jsonl.gz")
    dataset = "mbpp" if "mbpp" in name else "humaneval"
    results = evaluate(dataset, samples, tmp_path / "out.json", **ROOMY)
    ours = {task_id: iter(rows) for task_id, rows in results["eval"].items()}
    differing = []
    for theirs in rows_of(shared(f"data/samples/{name}.peer.jsonl")):
        assert (theirs["base"] is not None) == (theirs["task_id"] in ours)
        if theirs["base"]:
            row = next(ours[theirs["task_id"]])
            differing += [
                (theirs["task_id"], tests)
                for tests in ("base", "plus")
                if (row[f"{tests}_status"] == "pass") != (theirs[tests] == "pass")
            ]
    assert differing == PEERS_FAULTS.get(name, [])


def test_two_models_can_be_compared(tmp_path):
    output = tmp_path / "out.json"  # with the limits above, their verdicts are reused
    old, new = (
        evaluate("humaneval", shared(f"data/samples/{name}.jsonl.gz"), output, **ROOMY)
        for name in ("chat-humaneval.sanitized", "starcoder2-humaneval")
    )
    plus = compare(old["evaluation"], new["evaluation"]).metrics["plus pass@1"]
    assert (plus.baseline, plus.candidate, plus.verdict) == (74 / 164, 105 / 164, "better")
    assert len(plus.fixed) - len(plus.broken) == 105 - 74


def test_verdicts_do_not_depend_on_workers_cache_or_load(tmp_path):
    samples = shared("data/samples/qwen25coder7b-humaneval-n10.sanitized.jsonl.gz")

    def run(*flags):
        output = tmp_path / "out.json"
        return statuses(evaluate("humaneval", samples, output, *flags, STEELYARD_HOME=tmp_path))

    cold = run("--parallel", 1)
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(8)]
    try:
        assert run("--parallel", 2, "--i-just-wanna-run") == cold
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
