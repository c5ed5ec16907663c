"""Greedy samples for HumanEval beside EvalPlus, from a loopback server that answers in 200 ms."""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import DATA, STEELYARD, print_machine, print_table, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.providers import Provider, Reply

DATASET = DATA / "evalplus" / "HumanEvalPlus.jsonl.gz"
ROUNDS = 3


def right_answers():
    with gzip.open(DATASET) as file:
        tasks = list(map(json.loads, file))

    def script(seen):
        task = next(task for task in tasks if task["prompt"].strip() in seen.prompt)
        code = task["prompt"] + task["canonical_solution"]
        return Reply(text=f"Here it is:\n```python\n{code}```\nThat is all.", delay_s=0.2)

    return script


def one_round(peer, provider, folder):
    """Seconds for each command. Both start with nothing cached."""
    plain = folder / "HumanEvalPlus.jsonl"
    plain.write_bytes(gzip.decompress(DATASET.read_bytes()))
    environment = {"HUMANEVAL_OVERRIDE_PATH": str(plain), "STEELYARD_HOME": str(folder / "home")}
    flags = ["--model", "m", "--backend", "openai", "--base-url", provider.url_for("openai")]
    flags += ["--dataset", "humaneval"]
    ours = [STEELYARD, "code", "generate", *flags]
    commands = {
        "peer": ([peer, *flags, "--greedy"], 164),
        "ours": ([*ours, "--greedy"], 164),
        "ours, n=100": ([*ours, "--n-samples", 100, "--temperature", 0.8], 16_400),
    }
    seconds = {}
    for number, (name, (command, samples)) in enumerate(commands.items()):
        root = folder / str(number)
        seconds[name] = timed([*command, "--root", root], environment).wall_s
        (raw,) = root.glob("humaneval/*.raw.jsonl")
        assert len(raw.read_text().splitlines()) == samples
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the path of evalplus.codegen")
    peer = parser.parse_args().peer
    print_machine()
    rounds = []
    with Provider(right_answers()) as provider:
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                rounds.append(one_round(peer, provider, Path(folder)))
    theirs, ours, many = (median(each[name] for each in rounds) for name in rounds[0])
    print_table(
        ["Samples", "EvalPlus s", "Steelyard s", "Speed-up"],
        [
            ["164", f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x"],
            ["16,400", "", f"{many:.2f}", ""],
        ],
    )


if __name__ == "__main__":
    main()
