"""What the judge itself costs: time for each sample, memory and disk."""

import json
import marshal
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median

import floor
from measuring import STEELYARD, WORKERS, peak_memory, print_machine, print_table, write_rows
from sample_files import DATASETS, FILES, OVERRIDES, rows_of

from steelyard import Judge
from steelyard.suites.code.arguments import restored

ROUNDS = 7
BATCH = 500
QUICK_S = 0.005
MANY_SAMPLES = 50_000

BARE_FORK = """
import os, time
start = time.perf_counter()
for _ in range(500):
    os.waitpid(os.fork() or os._exit(0), 0)
print((time.perf_counter() - start) / 500)
"""


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def quick_programs(dataset):
    """The reference solutions that take under 5 ms, with all that it takes to run each here."""
    quick = {}
    for task in rows_of(DATASETS[dataset]):
        if task["task_id"] in ("Mbpp/255", "Mbpp/599"):  # too slow even to try
            continue
        source = task["prompt"] + task["canonical_solution"]
        inputs = [restored(task["task_id"], list(task[f"{t}_input"])) for t in ("base", "plus")]
        packed = marshal.dumps((source, task["entry_point"], [(each, False) for each in inputs]))
        if seconds(floor.run_sample, packed) < QUICK_S:
            quick[task["task_id"]] = (source, packed)
    return quick


def distinct(source, number):
    return f"{source}\nserial_number = {number}\n"


def forked_s(work, workers, folder):
    """Seconds for each sample when it gets a bare fork and nothing else."""
    (folder / "floor").write_bytes(marshal.dumps(work))
    command = [sys.executable, floor.__file__, folder / "floor", str(workers)]
    return float(subprocess.check_output(command)) / len(work)


def overhead_rows(dataset, folder):
    quick = list(quick_programs(dataset).items())
    chosen = [quick[number % len(quick)] for number in range(BATCH)]
    work, serial_numbers = [packed for _, (_, packed) in chosen], count()
    for workers in WORKERS, 1:
        rounds = []
        with Judge(dataset, workers=workers) as judge:
            for _ in range(1 + ROUNDS):  # the first warms up
                pairs = [(task, distinct(text, next(serial_numbers))) for task, (text, _) in chosen]
                fork_s = float(subprocess.check_output([sys.executable, "-c", BARE_FORK]))
                warm_s = sum(seconds(floor.run_sample, packed) for packed in work) / BATCH / workers
                fresh_s = forked_s(work, workers, folder) - fork_s / workers
                judge_s = seconds(judge.judge_many, pairs) / BATCH
                forks = [(judge_s - own_s) / fork_s for own_s in (fresh_s, warm_s)]
                rounds.append([1000 * s for s in (judge_s, fresh_s, warm_s, fork_s)] + forks)
        medians = [f"{median(column):.2f}" for column in zip(*rounds[1:], strict=True)]
        yield [f"{dataset}, {len(quick)} tasks", workers, *medians]


def memory_cells(dataset, samples, folder):
    flags = ["--dataset", dataset, "--samples", samples, "--parallel", WORKERS]
    start = time.perf_counter()
    peak = peak_memory(
        [STEELYARD, "code", "evaluate", *flags, "--output-file", folder / "out.json"]
    )
    taken_s = time.perf_counter() - start
    judged = json.loads((folder / "out.json").read_text())["eval"].values()
    return [f"{sum(map(len, judged)):,}", f"{peak / 1e6:.0f}", f"{taken_s:.0f}"]


def many_samples(folder):
    quick = [(task, source) for task, (source, _) in quick_programs("mbpp").items()]
    chosen = (quick[number % len(quick)] for number in range(MANY_SAMPLES))
    # Every third fails, so that reasons are held too.
    rows = (
        {"task_id": task, "solution": distinct(source, n) + ("" if n % 3 else "raise ValueError")}
        for n, (task, source) in enumerate(chosen)
    )
    return write_rows(folder / "many.jsonl", rows)


def megabytes_on_disk(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*")) / 1e6


def main():
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(OVERRIDES, STEELYARD_HOME=str(folder / "home"))
        memory = [[f.name, *memory_cells(f.dataset, f.path, folder)] for f in FILES[:2]]
        print(f"The whole store after both datasets: {megabytes_on_disk(folder / 'home'):.0f} MB\n")
        memory.append(["distinct, on mbpp", *memory_cells("mbpp", many_samples(folder), folder)])
        print_table(["File", "Samples", "Peak MB", "Seconds"], memory)
        times = ["`Judge` ms", "Own, fresh ms", "Own, warm ms", "Bare fork ms"]
        print_table(
            ["Samples", "Workers", *times, "Overhead over fresh", "Overhead over warm"],
            [row for dataset in DATASETS for row in overhead_rows(dataset, folder)],
        )


if __name__ == "__main__":
    main()
