"""One store with real results of every suite, for the tests of reports and of the viewer."""

import json
import re
import shutil
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import pytest
from support.commands import steelyard, steelyard_json, write_rows
from support.efficiency import LINEAR, QUADRATIC, SORTING, heavy_row, twice_task
from support.programs import ECHO, write_benchmark, write_suite
from support.providers import Provider, Reply
from support.tasks import program, task

from steelyard import evaluate

MARKUP = (
    '=1+1 </td></pre><script>document.title="owned"</script><img src=x onerror=alert(1)> '
    "| **b** [l](http://x.invalid) @team"
)
HOSTILE = f"{MARKUP} \x1b[31m\x00\ud800"

OWN = f"""
import os
import statistics
import time
from pathlib import Path

from steelyard import Benchmark, Dataset, Item, ItemResult, Metric, Summary, outcomes

MARKUP, HOSTILE = {MARKUP!r}, {HOSTILE!r}
NAME = HOSTILE[:-1]  # an address cannot hold the surrogate


def score(request):
    got, wanted = request.candidate.value, request.item.reference
    error = abs(got - wanted) if isinstance(got, int) else 100
    metrics = {{"correct": error == 0, "error": error}}
    return ItemResult(outcome="wrong" if error else "right", metrics=metrics)


def summarise(request):
    correct, errors = zip(*(each.result.metrics.values() for each in outcomes(request)))
    means = {{"accuracy": statistics.fmean(correct), "mean_error": statistics.fmean(errors)}}
    return Summary(metrics=means)


def refuse(request):
    raise ValueError(HOSTILE)


def doubling(name, size, declared=True, evaluator=score):
    items = [
        Item(id=f"n{{n}}", input=n, reference=2 * n, tags=["odd" if n % 2 else "even"])
        for n in range(size)
    ]
    metrics = [Metric("accuracy", "higher", "correct"), Metric("mean_error", "lower", "error")]
    return Benchmark(
        name=name,
        dataset=Dataset(name=name, items=items),
        evaluator=evaluator,
        reducer=summarise,
        metrics=metrics * declared,
    )


benchmark, single = doubling("doubling", 60), doubling("single", 1)
undeclared = doubling("undeclared", 3, declared=False)
live, unscorable = doubling("live", 12), doubling("unscorable", 2, evaluator=refuse)


def careful(n):
    '''Wrong on 0 to 2.'''
    return 2 * n + (n < 3)


def hasty(n):
    '''Wrong on 40 to 58, and fails on 59.'''
    if n == 59:
        raise ValueError("too large")
    return 2 * n + (n - 39) * (n >= 40)


def waiting(n):
    while n >= 10 and not Path(os.environ["GO_FILE"]).exists():
        time.sleep(0.02)
    return 2 * n


def echo(text):
    Path("results/page.html").write_text("<script>document.title='owned'</script>")
    if text == "raise":
        raise ValueError(HOSTILE)
    return text


def silent(text):
    return ""


def score_echo(request):
    right = request.candidate.value == request.item.input
    metrics = {{NAME: right, "huge": 10**30, "item": -1e-300}}
    return ItemResult(outcome=HOSTILE if right else "wrong", metrics=metrics, evidence=HOSTILE)


def summarise_echo(request):
    share = statistics.fmean(each.result.metrics[NAME] for each in outcomes(request))
    return Summary(metrics={{NAME: share, "huge": 10**30}}, annotations={{HOSTILE: HOSTILE}})


hostile = Benchmark(
    name="hostile",
    dataset=Dataset(
        name="hostile",
        items=[
            Item(id=MARKUP, input=HOSTILE, reference=HOSTILE, tags=[HOSTILE, "t" * 1500]),
            Item(id="raises", input="raise"),
            Item(id="greeting", input="Grüße 你好"),
        ],
    ),
    evaluator=score_echo,
    reducer=summarise_echo,
    metrics=[Metric(NAME, "higher", NAME), Metric("huge", "lower", "huge")],
)
"""


@contextmanager
def every_suite(tmp_path_factory):
    """Has the `folder`, and the id of each evaluation. Its store is the one in use meanwhile."""
    if missing := [name for name in ("valgrind", "node") if not shutil.which(name)]:
        pytest.skip(f"{missing} must be installed")
    folder = tmp_path_factory.getbasetemp() / "every-suite"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEELYARD_HOME", str(folder / "home"))
        yield _made_in(folder)


@cache
def _made_in(folder):
    folder.mkdir()
    ids = {}
    for make in _own, _code, _efficiency, _programs, _pairs:
        ids |= make(folder)
    return SimpleNamespace(folder=folder, **ids)


def _own(folder):
    (path := folder / "own.py").write_text(OWN)

    def run(benchmark, candidate, **options):
        return evaluate(f"{path}:{benchmark}", f"{path}:{candidate}", workers=1, **options).id

    return {
        "careful": run("benchmark", "careful"),
        "hasty": run("benchmark", "hasty", repeats=2),
        "single": run("single", "careful"),
        "undeclared_old": run("undeclared", "careful"),
        "undeclared_new": run("undeclared", "hasty"),
        "silent": run("hostile", "silent"),
        "echo": run("hostile", "echo"),
    }


def _samples(path, texts):
    rows = [{"task_id": id, "solution": text} for id, each in texts.items() for text in each]
    return f"--samples={write_rows(path, rows)}"


def _code(folder):
    write_rows(folder / "mine.jsonl", [task(f"T/{n}") for n in range(3)])
    right, plus_wrong, wrong = (program(f"return {e}") for e in ("x + x", "2 * min(x, 3)", "x"))
    samples = {
        "one_sample": {"T/0": [right], "T/1": [right], "T/2": [right]},
        "two_samples": {"T/0": [right, wrong], "T/1": [plus_wrong, wrong], "T/2": [right] * 2},
    }
    command = "code", "evaluate", "--dataset=mine.jsonl", "--k=1,2"
    return {
        name: steelyard_json(*command, _samples(folder / f"{name}.jsonl", each), cwd=folder)[
            "evaluation"
        ]
        for name, each in samples.items()
    }


def _efficiency(folder):
    write_rows(folder / "tasks.jsonl", [twice_task("T/0")])
    write_rows(folder / "heavy.jsonl", [heavy_row("T/0", x=list(range(400, 0, -1)))])
    command = ["code", "perf", "--dataset=heavy.jsonl", "--tasks=tasks.jsonl"]
    command += ["--meter=cachegrind", "--min_correct=1"]
    samples = {"quadratic": QUADRATIC, "sorting": SORTING, "linear": LINEAR}
    return {
        name: steelyard_json(
            *command, _samples(folder / f"{name}.jsonl", {"T/0": [text]}), cwd=folder
        )["evaluation"]
        for name, text in samples.items()
    }


def _programs(folder):
    def run(*flags, status=0):
        command = "programs", "run", "--suite=suite", "--repeats=5", "--threshold=0.5", *flags
        return steelyard_json(*command, cwd=folder, status=status)["evaluation"]

    suite, short = write_suite(folder / "suite"), f"sleep 0.01; {ECHO}"
    write_benchmark(suite, "a", {"v": short}, short)
    quick = run("--output=quick.json")
    shutil.copytree(suite, folder / "old")
    write_benchmark(suite, "a", {"v": f"sleep 0.15; {ECHO}"}, short)
    return {
        "quick": quick,
        "slow": run("--compare=quick.json", status=1),
        "against": run("--against=old", status=1),
    }


def _pairs(folder):
    (corpus := folder / "corpus").mkdir()
    pairs = [
        {
            "name": f"p{n}",
            "category": "Odd" if n % 2 else "Even",
            "pythonFile": f"{n}.py",
            "javascriptFile": f"{n}.js",
            "calls": [{"function": "f", "inputs": [[3]]}],
            "questions": [{"question": "What does f return?", "answer": n}],
        }
        for n in range(3)
    ]
    for n in range(3):  # the sides of the last differ
        (corpus / f"{n}.py").write_text(f"def f(x):\n    return {n}\n")
        (corpus / f"{n}.js").write_text(f"function f(x) {{\n  return {n + n // 2};\n}}\n")
    (corpus / "manifest.json").write_text(json.dumps({"benchmarks": pairs}))
    doubling = {
        "expectedSignature": {"functionName": "Double", "parameterTypes": ["int"]},
        "testCases": [{"input": [1], "expected": 2}, {"input": [4], "expected": 8}],
        "scoring": {"compilation": 0.4, "testCases": 0.6},
    }
    tasks = [{"id": id, "category": id, "prompt": f"{id}: double n.", **doubling} for id in "ab"]
    (folder / "tasks.json").write_text(json.dumps({"tasks": tasks}))

    def reply(seen):
        if "double n." not in seen.prompt:
            return Reply(text=f"Answer: {re.search('return ([0-9])', seen.prompt)[1]}")
        if "Write it in Python." in seen.prompt:
            return Reply(text="```python\ndef double(n):\n    return 2 * n\n```")
        return Reply(text="```javascript\nconst double = n => n + 1;\n```")

    steelyard("pairs", "check", corpus, status=1)
    steelyard("pairs", "run", corpus)
    with Provider(reply) as provider:
        model = "--model=m", f"--base-url={provider.url_for('openai')}"
        steelyard("pairs", "tasks", folder / "tasks.json", *model, OPENAI_API_KEY="key")
        steelyard("pairs", "questions", corpus, *model, OPENAI_API_KEY="key")
    listed = steelyard_json("benchmark", "list")["benchmarks"]
    ids = {each["name"]: each["evaluations"][0]["evaluation"] for each in listed}
    found = {name: ids[f"corpus-{name}"] for name in ("check", "static", "questions")}
    return found | {"tasks": ids["tasks-completion-python-javascript"]}
