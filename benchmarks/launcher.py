"""What the launcher itself adds: beside hyperfine and GNU time, and on a 250 MB output."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from measuring import STEELYARD, peak_memory, print_machine, print_table

ROUNDS, RUNS = 7, 300


def one_round(folder):
    ours = subprocess.check_output([STEELYARD, "time", "true", f"--repeats={RUNS}", "--json"])
    (ours,) = json.loads(ours)["commands"]
    theirs = folder / "hyperfine.json"
    hyperfine = ["hyperfine", "-N", "true", f"--runs={RUNS}", "--warmup=1", "--export-json", theirs]
    subprocess.run(hyperfine, check=True, capture_output=True)
    peak_kb = int(subprocess.run(["/usr/bin/time", "-f%M", "true"], capture_output=True).stderr)
    their_s = json.loads(theirs.read_text())["results"][0]["median"]
    return 1000 * ours["median_s"], 1000 * their_s, ours["max_rss_kb"], peak_kb


def main():
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        os.environ["STEELYARD_HOME"] = name
        rounds = [one_round(Path(name)) for _ in range(ROUNDS)]
        fasta = [STEELYARD, "programs", "run", "fasta", "--mode=full", "--filter=reference"]
        subprocess.run([STEELYARD, "programs", "check", "fasta"], check=True, capture_output=True)
        peak = peak_memory([*fasta, "--repeats=2"])
    ours_ms, theirs_ms, ours_kb, theirs_kb = map(median, zip(*rounds, strict=True))
    print_table(
        ["`true`", "Steelyard", "Peer"],
        [
            ["Wall ms, beside `hyperfine -N`", f"{ours_ms:.2f}", f"{theirs_ms:.2f}"],
            ["Peak KiB, beside GNU time", ours_kb, theirs_kb],
        ],
    )
    print(f"Verifying a 254 MB output: {peak / 1e6:.0f} MB in the command and all its processes.")


if __name__ == "__main__":
    main()
