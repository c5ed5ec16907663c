"""Extraction beside the sanitizer of EvalPlus 0.3.1: time, growth, and samples gained and lost."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from measuring import (
    DATA,
    STEELYARD,
    WORKERS,
    print_machine,
    print_table,
    timed,
    write_rows,
)
from sample_files import DATASETS, OVERRIDES, rows_of

from steelyard import Judge
from steelyard.suites.code.extraction import extract

LARGE_FILE = "qwen25coder7b-evalperf-n40"
RAW_FILES = ["chat-humaneval", "qwen25coder7b-humaneval-n10", "qwen25coder7b-mbpp-n10", LARGE_FILE]
PARTS = ["time", "growth", "gains"]
LINES = [100, 200, 400, 800, 3200, 12800]
PEERS_MOST_LINES = 800


class Sanitizers:
    def __init__(self, peer, folder):
        self._peer, self._folder = peer, folder
        self._environment = {
            **OVERRIDES,
            "STEELYARD_HOME": str(folder / "home"),
            "XDG_CACHE_HOME": str(folder / "peer"),
        }
        self._outputs = {}
        self.ours(write_rows(folder / "warm.jsonl", [reply_row(8), reply_row(8, "Mbpp/2")]))

    def ours(self, samples):
        command = [STEELYARD, "code", "sanitize", samples, "--output-file", f"{samples}.ours"]
        return timed(command, self._environment)

    def theirs(self, samples):
        return timed([self._peer, "--samples", samples], self._environment)

    def on_file(self, name):
        """Timings and rows: the peer's, then ours."""
        if name not in self._outputs:
            rows = rows_of(DATA / "samples" / f"{name}.raw.jsonl.gz")
            samples = write_rows(self._folder / f"{name}.jsonl", rows)
            timings = self.theirs(samples), self.ours(samples)
            outputs = self._folder / f"{name}-sanitized.jsonl", Path(f"{samples}.ours")
            written = [list(map(json.loads, path.read_text().splitlines())) for path in outputs]
            self._outputs[name] = timings, written
        return self._outputs[name]


def reply_row(lines, task_id="HumanEval/23"):
    """Reasoning and drafts, then the answer."""
    answer = ["```python", "def strlen(string):", "    return len(string)", "```"]
    thought = ["Let me check whether that's right for an empty string.", "", "It is.", "", *answer]
    text = "\n".join([*(thought * lines)[: lines - len(answer)], *answer])
    return {"task_id": task_id, "solution": text}


def report_time(sanitizers):
    (theirs, ours), (rows, _) = sanitizers.on_file(LARGE_FILE)
    print("Whole commands, in seconds, as wall / CPU.\n")
    print_table(
        ["Replies", "EvalPlus", "Steelyard", "Speed-up"],
        [[f"{len(rows):,}", theirs, ours, f"{theirs.wall_s / ours.wall_s:.1f}x"]],
    )


def report_growth(sanitizers, folder):
    table = []
    for lines in LINES:
        samples = write_rows(folder / "long.jsonl", [row := reply_row(lines)])
        start = time.perf_counter()
        extract(row["solution"], "strlen")
        alone_ms = 1000 * (time.perf_counter() - start)
        theirs = sanitizers.theirs(samples) if lines <= PEERS_MOST_LINES else "not run"
        table.append([f"{lines:,}", theirs, sanitizers.ours(samples), f"{alone_ms:.1f}"])
    print_table(["Lines in one reply", "EvalPlus", "Steelyard", "Extraction alone, ms"], table)


def report_gains(sanitizers):
    """Our judge gives both verdicts, so only the programs differ."""
    table = []
    for name in RAW_FILES:
        _, written = sanitizers.on_file(name)
        theirs, ours = map(passes, written)
        pairs = list(zip(written[1], theirs, ours, strict=True))
        gained = [row["task_id"] for row, their, our in pairs if our and not their]
        lost = [row["task_id"] for row, their, our in pairs if their and not our]
        tasks = [", ".join(dict.fromkeys(ids)) for ids in (gained, lost)]
        table.append([name, len(ours), sum(theirs), sum(ours), len(gained), len(lost), *tasks])
    heading = ["File", "Samples", "Pass, EvalPlus", "Pass, Steelyard", "Gained", "Lost"]
    print_table([*heading, "Gained in", "Lost in"], table)


def passes(rows):
    verdicts = {}
    for dataset, path in DATASETS.items():
        numbers = [n for n, row in enumerate(rows) if row["task_id"].lower().startswith(dataset)]
        if numbers:
            with Judge(path, workers=WORKERS) as judge:
                pairs = [(rows[n]["task_id"], rows[n]["solution"]) for n in numbers]
                verdicts.update(zip(numbers, judge.judge_many(pairs), strict=True))
    return [verdicts[number].passed for number in range(len(rows))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the path of evalplus.sanitize")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        sanitizers = Sanitizers(arguments.peer, Path(folder))
        if "time" in arguments.only:
            report_time(sanitizers)
        if "growth" in arguments.only:
            report_growth(sanitizers, Path(folder))
        if "gains" in arguments.only:
            report_gains(sanitizers)


if __name__ == "__main__":
    main()
