"""Reproduces Calor's published figures from its corpus. Exits 1 on a mismatch."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import DATA, STEELYARD, print_table

GEOMETRIC_HEADLINE = 1.28
# The published ratios have three decimals, and a ratio may lie just on a half.
HALF_A_STEP = 0.0005 + 1e-9


def pairs_run(corpus, *options):
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [STEELYARD, "pairs", "run", corpus, "--json", *options],
            env={**os.environ, "STEELYARD_HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def wrong_ratios(published, ours):
    found = {program["name"]: program["ratios"] for program in ours["programs"]}
    for program in published["programs"]:
        for metric, ratio in program["metrics"].items():
            ours = found.get(program["name"], {}).get(metric)
            if ours is None or abs(ours - ratio) > HALF_A_STEP:
                yield f"{program['name']} {metric}: {ours}, published as {ratio}"


def with_interval(estimate):
    low, high = estimate["interval"]
    return f"{estimate['ratio']:.3f} ({low:.3f} to {high:.3f})"


def figures(results):
    return {**results["metrics"], "Overall": results["overall"], **results["even_handed"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="tests/TestData/Benchmarks of juanmicrosoft/calor")
    parser.add_argument("--published", type=Path, default=DATA / "calor" / "published.json")
    given = parser.parse_args()
    published = json.loads(given.published.read_text())
    default = pairs_run(given.corpus)
    arithmetic = pairs_run(given.corpus, "--aggregate", "arithmetic")
    repeated = pairs_run(given.corpus, "--statistical", "--runs", "30")

    wrong = list(wrong_ratios(published, default))
    count = sum(len(program["metrics"]) for program in published["programs"])
    checks = {
        f"{count - len(wrong):,} of {count:,} ratios match": not wrong,
        "--runs 30 gives the figures of one run": figures(repeated) == figures(default),
    }
    for results, headline in (
        (arithmetic, published["summary"]["overallAdvantage"]),
        (default, GEOMETRIC_HEADLINE),
    ):
        ours = round(results["overall"]["ratio"], 2)
        checks[f"the {results['aggregate']} headline is {ours}, for {headline}"] = ours == headline
    print_table(
        ["Metric", "Published", "Arithmetic", "Geometric"],
        [
            [
                name,
                with_interval({"ratio": p["mean"], "interval": (p["ci95Lower"], p["ci95Upper"])})
                if (p := published["metrics"].get(name, {}).get("pooled"))
                else "",
                with_interval(figures(arithmetic)[name]),
                with_interval(estimate),
            ]
            for name, estimate in figures(default).items()
        ],
    )
    for line in *wrong[:40], *(f"{'ok' if ok else 'WRONG'}: {c}" for c, ok in checks.items()):
        print(line)
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
