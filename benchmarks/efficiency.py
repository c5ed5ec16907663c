"""`code perf` beside one cachegrind process for each solution, on real samples."""

import argparse
import json
import marshal
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from measuring import DATA, STEELYARD, WORKERS, print_machine, print_table, timed

from steelyard.suites.code.arguments import restored

SAMPLES = DATA / "samples" / "qwen25coder7b-evalperf-n40.raw.jsonl.gz"
TESTS = {
    "HUMANEVAL_OVERRIDE_PATH": str(DATA / "evalplus" / "HumanEvalPlus-NoExtreme.jsonl.gz"),
    "MBPP_OVERRIDE_PATH": str(DATA / "evalplus" / "MbppPlus-NoExtreme.jsonl.gz"),
}
CACHEGRIND = [
    shutil.which("valgrind"),
    "--tool=cachegrind",
    "--cache-sim=no",
    "--cachegrind-out-file=/dev/null",
]
ONE_CALL = """\
import marshal, os, sys
source, entry_point, arguments, call = marshal.loads(sys.stdin.buffer.read())
exec(source, module := {"__name__": "solution"})
value = call and module[entry_point](*arguments)
os._exit(0)
"""


def whole_process(source, entry_point, arguments, call=True):
    """The leanest baseline: no sandbox, no check of the answer, and no judging beforehand."""
    job = marshal.dumps((source, entry_point, arguments, call))
    command = [*CACHEGRIND, sys.executable, "-c", ONE_CALL]
    log = subprocess.run(
        command, input=job, capture_output=True, env={"PYTHONHASHSEED": "0"}
    ).stderr
    return int(re.search(rb"I +refs: +([\d,]+)", log)[1].replace(b",", b""))


def solutions_in(results, dataset):
    """Each profiled sample, and each reference that one needed, with our count of it."""
    rows = {row["task_id"]: row for row in map(json.loads, dataset.read_text().splitlines())}
    for task_id, task in results["eval"].items():
        (arguments,) = restored(task_id, json.loads(rows[task_id]["pe_input"]))
        needed = [each for each in task["ref"] if each["_num_cpu_instructions"]]
        for each in (*(each for each in task["results"] if each["profiled"]), *needed):
            job = each["solution"], rows[task_id]["entry_point"], arguments
            yield job, each["_num_cpu_instructions"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a dataset that curation.py has kept")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth task")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        dataset, output = Path(name, "heavy.jsonl"), Path(name, "results.json")
        lines = options.dataset.read_text().splitlines(keepends=True)[:: options.every]
        dataset.write_text("".join(lines))
        command = [STEELYARD, "code", "perf", "--samples", SAMPLES, "--dataset", dataset]
        command += ["--meter=cachegrind", "--parallel", WORKERS, "--output-file", output]
        cold, again = (timed(command, {**TESTS, "STEELYARD_HOME": name}) for _ in range(2))
        jobs, counts = zip(*solutions_in(json.loads(output.read_text()), dataset), strict=True)
    with ThreadPoolExecutor(WORKERS) as workers:
        start = time.perf_counter()
        wholes = list(workers.map(lambda job: whole_process(*job), jobs))
        baseline_s = time.perf_counter() - start
        # Starting Python varies by more than a small call takes, so only large ones are checked.
        large = {job[0]: (job, w, n) for job, w, n in zip(jobs, wholes, counts, strict=True) if n}
        large = [each for each in large.values() if each[2] > 10_000_000][::3]
        loads = workers.map(lambda each: whole_process(*each[0], call=False), large)
        gaps = [abs(n / (w - load) - 1) for (_, w, n), load in zip(large, loads, strict=True)]
    rows = [
        [name, f"{baseline_s:.0f}", f"{ours.wall_s:.1f}", f"{baseline_s / ours.wall_s:.1f}x"]
        for name, ours in (("Nothing cached", cold), ("Again", again))
    ]
    print(f"{len(lines)} tasks, {len(jobs):,} solutions\n")
    print_table(["Store", "One process each, s", "`code perf`, s", "Speed-up"], rows)
    print(f"On {len(gaps)} programs, our count and the baseline's differ by {median(gaps):.1%} at")
    print(f"the median and {max(gaps):.1%} at most.")


if __name__ == "__main__":
    main()
