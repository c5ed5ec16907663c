"""Curates two datasets from one model's real solutions, and scores another model on each.

python benchmarks/curation.py [--keep FOLDER] [--home FOLDER]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from measuring import DATA, STEELYARD, WORKERS, print_machine, print_table

SOLUTIONS = DATA / "samples/qwen25-7b.evalperf_results.brief.json.gz"
SAMPLES = DATA / "samples/qwen25coder7b-evalperf-n40.raw.jsonl.gz"
TESTS = {
    "HUMANEVAL_OVERRIDE_PATH": str(DATA / "evalplus/HumanEvalPlus-NoExtreme.jsonl.gz"),
    "MBPP_OVERRIDE_PATH": str(DATA / "evalplus/MbppPlus-NoExtreme.jsonl.gz"),
}
VARIANTS = {"default": [], "two": ["--min-clusters=2"]}


def run(home, *arguments):
    """A `code` command's JSON, and its seconds."""
    command = [STEELYARD, "code", *map(str, arguments), f"--parallel={WORKERS}", "--json"]
    start = time.perf_counter()
    output = subprocess.check_output(command, env={**os.environ, **TESTS, "STEELYARD_HOME": home})
    return json.loads(output), f"{time.perf_counter() - start:.0f}"


def curated(home, dataset, flags):
    result, seconds = run(home, "curate", "--samples", SOLUTIONS, "--output-file", dataset, *flags)
    reasons = Counter(each["reason"].replace("_", " ") for each in result["dropped"].values())
    dropped = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    aside = sum(s["copies"] for each in result["measurements"].values() for s in each["set_aside"])
    return [dataset.stem, len(result["kept"]), dropped, aside, result["measured_now"], seconds]


def scored(home, dataset):
    output = dataset.with_name(f"{dataset.stem}_evalperf_results.json")
    files = ["--samples", SAMPLES, "--dataset", dataset, "--output-file", output]
    result, seconds = run(home, "perf", *files)
    metrics, notes = result["summary"]["metrics"], result["summary"]["annotations"]
    figures = [
        "{:.1f} ({:.1f} to {:.1f})".format(metrics[name], *notes["intervals"][name])
        for name in ("dps", "dps_norm", "pass@1")
    ]
    return [dataset.stem, notes["tasks"]["dps"], *figures, seconds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder to leave the datasets and results in")
    parser.add_argument("--home", help="a STEELYARD_HOME to go on with; by default, an empty one")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as temporary:
        home, folder = options.home or f"{temporary}/home", options.keep or Path(temporary)
        datasets = {folder / f"{name}.jsonl": flags for name, flags in VARIANTS.items()}
        print_table(
            ["Dataset", "Kept", "Dropped", "Solutions set aside", "Tasks measured", "Seconds"],
            [curated(home, dataset, flags) for dataset, flags in datasets.items()],
        )
        print_table(
            ["Dataset", "Tasks profiled", "DPS", "DPS_norm", "pass@1", "Seconds"],
            [scored(home, dataset) for dataset in datasets],
        )


if __name__ == "__main__":
    main()
