"""How often the gate cries wolf, and how often it catches 20% more work, on a 200 ms program."""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from statistics import fmean, median

from measuring import STEELYARD, print_machine, print_table

SOURCE = """\
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **arguments) {
    static unsigned table[1 << 16];
    unsigned state = 1;
    for (long step = atol(arguments[1]) * PERCENT / 100; step > 0; step--)
        state = state * 69069 + table[state >> 16]++;
    fprintf(stderr, "%u\\n", state);
    puts("done");
}
"""
TOOLCHAINS = '[work]\nextends = "gcc"\nflags = "-DPERCENT=100"\n'
GATES = ["against", "compare"]
MORE = "work -UPERCENT -DPERCENT={}"


class Stream:
    """Trials one after another, in a store of their own."""

    def __init__(self, folder, size):
        self.folder = folder
        (benchmark := folder / "suite" / "walk").mkdir(parents=True, exist_ok=True)
        (folder / "suite" / "toolchains.toml").write_text(TOOLCHAINS)
        (benchmark / "walk.c").write_text(SOURCE)
        (benchmark / "expected.txt").write_text("done\n")
        manifest = {
            "reference": {
                "file": "walk.c",
                "build": {"command": "gcc -O2 -DPERCENT=100 {source} -o {output}"},
            },
            "check": {"size": 1, "expected": "expected.txt"},
            "sizes": {"quick": size},
            "work": [{"variant": "v", "file": "walk.c"}],
        }
        (benchmark / "benchmark.json").write_text(json.dumps(manifest))

    def run(self, *flags):
        done = subprocess.run(
            [STEELYARD, "programs", "run", "--suite=suite", "--json", *flags],
            cwd=self.folder,
            env={**os.environ, "STEELYARD_HOME": str(self.folder / "home")},
            capture_output=True,
        )
        assert done.returncode in (0, 1), done.stderr
        results = json.loads(done.stdout)
        return bool(done.returncode), results["benchmarks"]["walk"]["programs"]["work-v"]

    def side_by_side(self, percent, *flags):
        failed, program = self.run("--against=work", f"--toolchain={MORE.format(percent)}", *flags)
        return failed, 2 * len(program["runs"])

    def against(self, count):
        for _ in range(count):
            yield "`--against`, unchanged", *self.side_by_side(100, "--repeats=20")
            yield "`--against`, 20% more work", *self.side_by_side(120, "--repeats=20")

    def compare(self, count):
        """Each unchanged run is gated against the one before it, and is the next baseline."""
        _, last = self.run("--output=last.json")
        for number in range(count):
            failed, program = self.run("--compare=last.json", "--output=next.json")
            runs = 2 * len(program["runs"])
            yield "`--compare`, unchanged", failed, runs
            grew = median(program["runs"][:3]) > 1.1 * median(last["runs"][:3])
            yield "The medians of their first three rounds, against a plain 10%", grew, 6
            if number % 2:
                failed, slower = self.run("--compare=last.json", f"--toolchain={MORE.format(120)}")
                yield "`--compare`, 20% more work", failed, 2 * len(slower["runs"])
            os.replace(self.folder / "next.json", self.folder / "last.json")
            last = program


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--streams", type=int, default=1, help="more than one adds load")
    parser.add_argument("--only", nargs="+", choices=GATES, default=GATES)
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        probe = Stream(Path(name, "probe"), 10**8).run()[1]
        size = round(10**8 * 0.2 / probe["median_s"])
        streams = [Stream(Path(name, str(n)), size) for n in range(options.streams)]
        count, found = options.trials // options.streams, defaultdict(list)
        with ThreadPoolExecutor(options.streams) as threads:
            for gate in options.only:
                trials = (getattr(stream, gate)(count) for stream in streams)
                for title, *trial in chain.from_iterable(threads.map(list, trials)):
                    found[title].append(trial)
        counted = ["--metric=instructions", "--threshold=0.005", "--repeats=1"]
        by_count = [streams[0].side_by_side(percent, *counted)[0] for percent in (100, 101)]
    rows = [
        [title, f"{sum(f for f, _ in each)} of {len(each)}", f"{fmean(n for _, n in each):.0f}"]
        for title, each in found.items()
    ]
    print_table(["Gate", "Called a regression", "Mean runs"], rows)
    print(f"By instructions at 0.5%, a regression: unchanged {by_count[0]}, 1% more {by_count[1]}.")


if __name__ == "__main__":
    main()
