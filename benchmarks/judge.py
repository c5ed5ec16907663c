"""The judge beside EvalPlus 0.3.1, on real samples: time, and agreement sample by sample."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import floor
from measuring import STEELYARD, WORKERS, Timing, print_machine, print_table, timed, write_rows
from sample_files import DATASETS, FILES, OVERRIDES, rows_of


class Measured(NamedTuple):
    name: str
    peer_cold: Timing
    cold: Timing
    peer_warm: Timing
    warm: Timing
    again: Timing
    floor: Timing
    disagreements: list


def measure(file, peer, folder):
    rows = rows_of(file.path)
    samples = write_rows(folder / "samples.jsonl", rows)
    ids = {row["task_id"] for row in rows}
    # EvalPlus refuses a subset, so it gets a dataset that is cut to the file's tasks.
    tasks = [task for task in rows_of(DATASETS[file.dataset]) if task["task_id"] in ids]
    peer_environment = {
        "XDG_CACHE_HOME": str(folder / "peer"),
        f"{file.dataset.upper()}_OVERRIDE_PATH": str(write_rows(folder / "tasks.jsonl", tasks)),
    }
    peer_results, results = folder / "samples_eval_results.json", folder / "ours.json"
    flags = ["--dataset", file.dataset, "--samples", samples, "--parallel", WORKERS]

    def theirs():
        peer_results.unlink(missing_ok=True)  # or it would ask before replacing them
        return timed([peer, *flags], peer_environment)

    def ours(*more):
        command = [STEELYARD, "code", "evaluate", *flags, "--output-file", results, *more]
        return timed(command, {**OVERRIDES, "STEELYARD_HOME": str(folder / "home")})

    timings = [theirs(), ours(), theirs(), ours("--i-just-wanna-run"), ours()]
    verdicts = json.loads(results.read_text())
    floor.prepare(tasks, verdicts, folder / "floor")
    timings.append(timed([sys.executable, floor.__file__, folder / "floor", WORKERS]))
    differing = list(disagreements(verdicts, json.loads(peer_results.read_text())))
    return Measured(file.name, *timings, differing)


def disagreements(ours, theirs):
    for task_id, samples in ours["eval"].items():
        for number, pair in enumerate(zip(samples, theirs["eval"][task_id], strict=True)):
            for tests in "base", "plus":
                our, their = (sample[f"{tests}_status"] for sample in pair)
                if (our == "pass") != (their == "pass"):
                    why = pair[0].get(f"{tests}_failure", {}).get("message", "")
                    yield [task_id, number, tests, our, their, why]


def report(measured):
    print("Seconds, as wall / CPU.\n")
    for title, pairs in {
        "Nothing cached": [(m.peer_cold, m.cold) for m in measured],
        "Expected outputs cached": [(m.peer_warm, m.warm) for m in measured],
        "Unchanged file again": [(m.peer_warm, m.again) for m in measured],
    }.items():
        ratios = [theirs.wall_s / ours.wall_s for theirs, ours in pairs]
        rows = [
            [m.name, *pair, f"{ratio:.1f}x"]
            for m, pair, ratio in zip(measured, pairs, ratios, strict=True)
        ]
        mean = ["geometric mean", "", "", f"{geometric_mean(ratios):.1f}x"]
        print_table([title, "EvalPlus", "Steelyard", "Speed-up"], [*rows, mean])
    print_table(
        ["Expected outputs cached", "Floor", "Steelyard", "Share of floor"],
        [[m.name, m.floor, m.warm, f"{m.warm.wall_s / m.floor.wall_s:.0%}"] for m in measured],
    )
    print_table(
        ["File", "Task", "Sample", "Tests", "Steelyard", "EvalPlus", "Our reason"],
        [[m.name, *row] for m in measured for row in m.disagreements],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the path of evalplus.evaluate")
    parser.add_argument("--only", default="", help="only the files whose names hold this")
    arguments = parser.parse_args()
    print_machine()
    measured = []
    for file in FILES:
        if arguments.only in file.name:
            with tempfile.TemporaryDirectory() as folder:
                measured.append(measure(file, arguments.peer, Path(folder)))
    report(measured)


if __name__ == "__main__":
    main()
