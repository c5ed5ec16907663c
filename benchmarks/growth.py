"""Times features through each interface, on a usual input and on one ten times as large."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from cluster import team
from growth_inputs import FEW, ITEMS, PAIRS, ROUNDS, SAMPLES, reply_to, write_inputs
from measuring import STEELYARD, print_machine, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.providers import Provider, Reply

WAYS = "Command", "Python", "HTTP"
JUDGE = """
import json, os
os.environ["STEELYARD_HOME"] += "-of-its-own"
rows = map(json.loads, open("samples.jsonl"))
with Judge("tasks.jsonl") as judge:
    list(judge.judge_many([(row["task_id"], row["solution"]) for row in rows]))
"""


class Feature(NamedTuple):
    title: str
    size: str
    command: str
    call: str | None = None
    is_served: bool = True


def own_benchmark():
    items = f"{ITEMS:,} items"
    for title, command, call in [
        (
            "`run`",
            "run jobs.py:benchmark --candidate=jobs.py:new",
            "evaluate('jobs.py:benchmark', 'jobs.py:new')",
        ),
        ("`compare`", "compare old@1 new@1", "compare('old@1', 'new@1')"),
        ("`rank`", "rank words", "rank('words')"),
        (
            "`report` as HTML",
            "report old@1 new@1 --output=r.html",
            "write_report('old@1', 'new@1', format='html')",
        ),
        (
            "`benchmark evidence`",
            "benchmark evidence new@1 --json",
            "load_evaluation('new@1').rows('trials')",
        ),
        (
            "`benchmark export`",
            "benchmark export new@1 --output=e.json",
            "export('new@1', 'e.json')",
        ),
        (
            "`benchmark rescore`",
            "benchmark rescore new@1 unpaired.py:benchmark",
            "rescore('new@1', 'unpaired.py:benchmark')",
        ),
        ("`compare`, through the reducer", "compare old@1 new@1", "compare('old@1', 'new@1')"),
        ("`dataset add`", "dataset add rows.csv", "load_dataset('rows.csv')"),
    ]:
        yield Feature(title, items, command, call)


def code(model):
    samples, tasks, few = f"{SAMPLES:,} samples", "--dataset=tasks.jsonl", f"{FEW} tasks"
    judge = f"code evaluate {tasks} --samples=samples.jsonl"
    yield Feature("`code evaluate`, new tasks", samples, judge, JUDGE)
    profile = "code perf --dataset=heavy.jsonl --tasks=few-tasks.jsonl --samples=sorts.jsonl"
    yield Feature("`code perf`", few, profile)
    for name, size, flags in [
        ("generate", samples, f"{tasks} {model} --n-samples=20 --temperature=0.8"),
        ("sanitize", samples, f"{tasks} replies.jsonl"),
        ("syncheck", samples, f"{tasks} samples.jsonl"),
        ("curate", few, "--tasks=few-tasks.jsonl --samples=sorts.jsonl --min-clusters=1"),
        ("inputgen", few, "--dataset=few-tasks.jsonl --output=grown.jsonl"),
    ]:
        yield Feature(f"`code {name}`", size, f"code {name} {flags}", is_served=False)


def programs(scale):
    rounds, repeats = f"{ROUNDS} rounds", f"--repeats={ROUNDS * scale}"
    yield Feature("`programs run`", rounds, f"programs run n-body --mode=check {repeats}")
    yield Feature("`time`", "200 rounds", f"time true --repeats={200 * scale}", is_served=False)


def pairs(model):
    many = f"{PAIRS} pairs"
    yield Feature("`pairs run`", many, "pairs run corpus")
    yield Feature("`pairs check`", f"{FEW} pairs", "pairs check few-pairs")
    yield Feature("`pairs tasks`", f"{FEW} tasks", f"pairs tasks pair-tasks.json {model}")
    yield Feature("`pairs questions`", many, f"pairs questions corpus {model}")
    yield Feature("`pairs coverage`", many, "pairs coverage corpus", is_served=False)


def measured(command, folder):
    """Seconds, and the megabytes of its largest process."""
    environment = {**os.environ, "STEELYARD_HOME": str(folder / "home")}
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


def at_scale(scale, model):
    """For each feature's title and size, what was measured in each way."""
    found = {}
    with tempfile.TemporaryDirectory() as name, team(folder := Path(name), None) as (config, _):
        write_inputs(folder, scale)
        for place in [], [f"--config={config}"]:
            for benchmark in "unpaired.py:benchmark", "jobs.py:benchmark":
                measured([STEELYARD, "run", benchmark, "--candidate=jobs.py:old", *place], folder)
        for feature in *own_benchmark(), *code(model), *programs(scale), *pairs(model):
            command = [STEELYARD, *shlex.split(feature.command)]
            ways = [
                command,
                feature.call and [sys.executable, "-c", f"from steelyard import *\n{feature.call}"],
                feature.is_served and [*command, f"--config={config}"],
            ]
            found[feature.title, feature.size] = [way and measured(way, folder) for way in ways]
    return found


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_machine()
    with Provider(lambda seen: Reply(text=reply_to(seen.prompt))) as provider:
        model = f"--model=m --backend=openai --base-url={provider.url_for('openai')}"
        usual, large = at_scale(1, model), at_scale(10, model)
    rows = []
    for key, ways in usual.items():
        both = list(zip(ways, large[key], strict=True))
        seconds = [f"{a[0]:.1f}, {b[0]:.1f}" if a else "" for a, b in both]
        growth = max(b[0] / a[0] for a, b in both if a)
        rows.append([*key, *seconds, f"{growth:.1f}", f"{ways[0][1]:.0f}, {large[key][0][1]:.0f}"])
    print_table(["Feature", "Usual size", *WAYS, "Growth", "Memory"], rows)


if __name__ == "__main__":
    main()
