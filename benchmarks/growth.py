"""Times features through each interface, on a usual input and on one ten times as large."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cluster import team
from measuring import STEELYARD, print_machine, print_table, write_rows

ITEMS, SAMPLES, PAIRS, ROUNDS = 6000, 600, 50, 5

JOBS = """
import os, random
from steelyard import Benchmark, Dataset, Item, ItemResult, Metric, Summary, outcomes

def old(text): return len(text.split()) + (hash(len(text)) % 3 == 0)
def new(text): return len(text.split()) + (hash(len(text)) % 5 == 0)

def score(request):
    return ItemResult(metrics={"error": abs(request.candidate.value - request.item.reference)})

def reduce(request):
    errors = [item.result.metrics["error"] for item in outcomes(request)]
    return Summary(metrics={"error": sum(errors) / len(errors)})

def items():
    chance = random.Random(1)
    sizes = enumerate(chance.randrange(1, 60) for _ in range(int(os.environ["ITEMS"])))
    return [Item(f"t{n}", "wörd " * size, size + n % 7 / 8, [f"g{n % 40}"]) for n, size in sizes]

benchmark = Benchmark(
    name="words", dataset=Dataset("words", items()), evaluator=score, reducer=reduce,
    metrics=[Metric("error", "lower", "error")],
)
"""
JUDGE = """
import json, steelyard
rows = map(json.loads, open("samples.jsonl"))
with steelyard.Judge("tasks.jsonl") as judge:
    list(judge.judge_many([(row["task_id"], row["solution"]) for row in rows]))
"""


def write_inputs(folder, scale):
    (folder / "jobs.py").write_text(JOBS)
    lines = (f'r{n};"some text; {n}";{n % 9}\r\n' for n in range(ITEMS * scale))
    (folder / "rows.csv").write_text("id;input;reference\r\n" + "".join(lines))
    chance, tasks = random.Random(2), range(SAMPLES * scale // 20)
    task = {
        "prompt": "def f(x):\n",
        "entry_point": "f",
        "canonical_solution": "    return sorted(x)\n",
    }

    def inputs(count):
        return [[chance.sample(range(99), 9)] for _ in range(count)]

    write_rows(
        folder / "tasks.jsonl",
        (
            {"task_id": f"T/{n}", **task, "base_input": inputs(5), "plus_input": inputs(50)}
            for n in tasks
        ),
    )
    programs = [
        (f"T/{n}", f"def f(x):\n    y = {k}\n    return sorted(x)[:{8 + k}]\n")
        for n in tasks
        for k in range(20)
    ]
    write_rows(folder / "samples.jsonl", ({"task_id": t, "solution": text} for t, text in programs))
    replies = (
        {"task_id": t, "solution": f"Sure.\n```python\n{text}```\nDone."} for t, text in programs
    )
    write_rows(folder / "replies.jsonl", replies)
    (corpus := folder / "corpus").mkdir()
    pairs = []
    for n in range(PAIRS * scale):
        (corpus / f"{n}.py").write_text(f"def f(x):\n    return abs(x) + {n}\n")
        (corpus / f"{n}.js").write_text(f"function f(x) {{\n  return Math.abs(x) + {n};\n}}\n")
        pairs.append({"name": f"p{n}", "pythonFile": f"{n}.py", "javascriptFile": f"{n}.js"})
    (corpus / "manifest.json").write_text(json.dumps({"benchmarks": pairs}))


def features(scale):
    """Each one's usual size, its command, and the same in Python if it has a function."""
    items, samples = f"{ITEMS:,} items", f"{SAMPLES:,} samples"
    code = "--dataset=tasks.jsonl --samples="
    return {
        "run": (
            items,
            "run jobs.py:benchmark --candidate=jobs.py:new",
            "evaluate('jobs.py:benchmark', 'jobs.py:new')",
        ),
        "compare": (items, "compare old@1 new@1", "compare('old@1', 'new@1')"),
        "rank": (items, "rank words", "rank('words')"),
        "report": (
            items,
            "report old@1 new@1 --output=r.html",
            "write_report('old@1', 'new@1', format='html')",
        ),
        "evidence": (
            items,
            "benchmark evidence new@1 --json",
            "load_evaluation('new@1').rows('trials')",
        ),
        "export": (items, "benchmark export new@1 --output=e.json", "export('new@1', 'e.json')"),
        "dataset add": (items, "dataset add rows.csv", "load_dataset('rows.csv')"),
        "code evaluate": (samples, f"code evaluate {code}samples.jsonl --i-just-wanna-run", JUDGE),
        "pairs run": (f"{PAIRS} pairs", "pairs run corpus", None),
        "programs run": (
            f"{ROUNDS} rounds",
            f"programs run n-body --mode=check --repeats={ROUNDS * scale}",
            None,
        ),
        "code sanitize": (samples, f"code sanitize {code}replies.jsonl", None),
        "code syncheck": (samples, f"code syncheck {code}samples.jsonl", None),
        "pairs coverage": (f"{PAIRS} pairs", "pairs coverage corpus", None),
    }


def measured(command, folder, scale):
    """Seconds, and the megabytes of its largest process."""
    environment = {
        **os.environ,
        "ITEMS": str(ITEMS * scale),
        "STEELYARD_HOME": str(folder / "home"),
    }
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def at_scale(scale):
    found = {}
    with tempfile.TemporaryDirectory() as name, team(folder := Path(name), None) as (config, _):
        write_inputs(folder, scale)
        for place in [], [f"--config={config}"]:
            measured(
                [STEELYARD, "run", "jobs.py:benchmark", "--candidate=jobs.py:old", *place],
                folder,
                scale,
            )
        for feature, (size, command, call) in features(scale).items():
            ways = {"command": [STEELYARD, *command.split()]}
            if call:
                ways["Python"] = [
                    sys.executable,
                    "-c",
                    call if call == JUDGE else f"import steelyard; steelyard.{call}",
                ]
            if feature not in ("code sanitize", "code syncheck", "pairs coverage"):
                ways["HTTP"] = [*ways["command"], f"--config={config}"]
            for way, words in ways.items():
                found[feature, size, way] = measured(words, folder, scale)
    return found


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_machine()
    usual, large = at_scale(1), at_scale(10)
    rows = [
        [*key, f"{a_s:.2f}", f"{b_s:.2f}", f"{b_s / a_s:.1f}", f"{a_mb:.0f}", f"{b_mb:.0f}"]
        for key, (a_s, a_mb), (b_s, b_mb) in zip(usual, usual.values(), large.values(), strict=True)
    ]
    print_table(
        ["Feature", "Usual size", "Through", "s", "10x, s", "Growth", "MB", "10x, MB"], rows
    )


if __name__ == "__main__":
    main()
