"""The engine beside pydantic-evals and Inspect: whole commands, on trivial items."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from measuring import STEELYARD, peak_memory, print_machine, print_table, timed

TRIVIAL = Path(__file__).with_name("trivial")
OURS = TRIVIAL / "on_steelyard.py"
# For each number of items: the rounds, and the peers that are quick enough to be in them.
PLAN = {
    2_000: (5, ["pydantic_evals", "inspect"]),
    20_000: (3, ["pydantic_evals"]),
    200_000: (1, []),
}


def run(candidate):
    return [STEELYARD, "run", f"{OURS}:benchmark", "--candidate", f"{OURS}:{candidate}"]


def one_round(items, peers, peer_python):
    """Seconds for each command. Every round starts from an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {"ITEMS": str(items), "STEELYARD_HOME": folder, "LOGS": folder}
        commands = {peer: [peer_python, TRIVIAL / f"on_{peer}.py"] for peer in peers}
        commands |= {"run": run("first"), "second run": run("worse")}
        commands |= {"compare": [STEELYARD, "compare", "first@1", "worse@1"]}
        return {name: timed(command, environment).wall_s for name, command in commands.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python that has both peers installed")
    peer_python = parser.parse_args().peers
    print_machine()
    rows = []
    for items, (count, peers) in PLAN.items():
        rounds = [one_round(items, peers, peer_python) for _ in range(count)]
        seconds = {name: median(each[name] for each in rounds) for name in rounds[0]}
        with tempfile.TemporaryDirectory() as folder:
            peak = peak_memory(run("first"), {"ITEMS": str(items), "STEELYARD_HOME": folder})
        beside = [
            f"{seconds[peer]:.2f} ({seconds[peer] / seconds['run']:.1f}x)" if peer in peers else ""
            for peer in ("pydantic_evals", "inspect")
        ]
        ours = [f"{seconds[name]:.2f}" for name in ("run", "compare")]
        rows.append([f"{items:,}", ours[0], *beside, ours[1], f"{peak / 1e6:.0f}"])
    print_table(
        ["Items", "`run` s", "pydantic-evals s", "Inspect s", "`compare` s", "Peak MB"], rows
    )


if __name__ == "__main__":
    main()
