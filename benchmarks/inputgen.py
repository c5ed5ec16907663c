"""How many wrong samples our generated tests catch, when grown from the base tests alone.

python benchmarks/inputgen.py SAMPLES_FOLDER [--dataset mbpp] [--seed N]
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from measuring import print_machine, print_table, timed, write_rows

from steelyard.store.home import Home
from steelyard.suites.code.library import Judge
from steelyard.suites.code.samples import Samples
from steelyard.suites.code.shape import shape_of
from steelyard.suites.code.tasks import DatasetChoice, open_tasks

# The files of ten samples a task are part of the one of forty, so they are left out.
FILES = {
    "humaneval": ["starcoder2-humaneval", "chat-humaneval.raw", "qwen25coder7b-evalperf-n40.raw"],
    "mbpp": ["starcoder2-mbpp", "qwen25coder7b-evalperf-n40.raw"],
}


def real_samples(folder, dataset):
    tasks = open_tasks(DatasetChoice(dataset), Home())
    for name in FILES[dataset]:
        with closing(Samples(folder / f"{name}.jsonl.gz", tasks)) as samples:
            ids = [
                t.id for t, n in zip(samples.tasks, samples.counts, strict=True) for _ in range(n)
            ]
            yield from zip(ids, samples.solutions(), strict=True)


def verdicts(dataset, samples):
    with Judge(dataset) as judge:
        return dict(zip(samples, judge.judge_many(samples), strict=True))


def inputgen(output, *arguments):
    command = [sys.executable, "-m", "steelyard", "code", "inputgen", "--output", output]
    timing = timed([*map(str, command), *map(str, arguments)])
    tests = sum(len(json.loads(line)["plus_input"]) for line in output.read_text().splitlines())
    return tests, f"{timing.wall_s:.0f} s"


def share(some, samples):
    def programs(pairs):
        return len({(task, shape_of(source).key) for task, source in pairs})

    return f"{len(some)} of {len(samples)} ({programs(some)} of {programs(samples)} programs)"


def print_reasons(title, samples, judged):
    print(f"\n{title}")
    reasons = Counter((s[0], judged[s].failure.kind, str(judged[s].failure)[:200]) for s in samples)
    print_table(["Task", "Kind", "Failure", "Samples"], [[*r, n] for r, n in reasons.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--dataset", choices=FILES, default="humaneval")
    parser.add_argument("--seed", default="0")
    asked = parser.parse_args()
    print_machine()
    samples = list(real_samples(asked.samples, asked.dataset))
    published = verdicts(asked.dataset, samples)
    past_base = [sample for sample in samples if published[sample].base.status == "pass"]
    wrong = [sample for sample in past_base if not published[sample].passed]
    right = [sample for sample in samples if published[sample].passed]
    with tempfile.TemporaryDirectory() as name:
        grown, reduced = Path(name, "grown.jsonl"), Path(name, "reduced.jsonl")
        rows = [{"task_id": task, "solution": source} for task, source in samples]
        by = ["--reduce", "--samples", write_rows(Path(name, "samples.jsonl"), rows)]
        made = {
            grown: inputgen(grown, "--dataset", asked.dataset, "--base-only", "--seed", asked.seed),
            reduced: inputgen(reduced, "--dataset", grown, "--mut-len", 0, *by),
        }
        judged = {path: verdicts(path, past_base) for path in made}

    def failing(some, path=grown):
        return [sample for sample in some if not judged[path][sample].passed]

    print_table(
        ["Suite", "Plus tests", "Time", "Wrong samples caught", "Other samples that now fail"],
        [
            [path.stem, *facts, *(share(failing(some, path), some) for some in (wrong, right))]
            for path, facts in made.items()
        ],
    )
    print_reasons("Missed:", [s for s in wrong if judged[grown][s].passed], published)
    print_reasons("Pass the published tests and fail ours:", failing(right), judged[grown])


if __name__ == "__main__":
    main()
