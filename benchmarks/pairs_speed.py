"""`pairs run` beside `run` on 2,000 trivial items, and on ten times the corpus: whole commands."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from engine import run
from measuring import STEELYARD, print_machine, print_table, timed

COPIES = 10
TRIVIAL = "`run`, 2,000 trivial items"


def enlarged(corpus, folder):
    """Every copy of a program has a text of its own, so that nothing can be reused."""
    manifest, rows = json.loads((corpus / "manifest.json").read_text("utf-8-sig")), []
    for copy in range(COPIES):
        for row in manifest["benchmarks"]:
            files = {key: file for key, file in row.items() if key.endswith("File")}
            for file in files.values():
                (path := folder / str(copy) / file).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes((corpus / file).read_bytes() + b" " * copy)
            moved = {key: f"{copy}/{file}" for key, file in files.items()}
            rows.append({**row, **moved, "name": f"{row['name']}-{copy}"})
    (folder / "manifest.json").write_text(json.dumps({**manifest, "benchmarks": rows}))
    return len(manifest["benchmarks"])


def on_an_empty_store(command):
    with tempfile.TemporaryDirectory() as home:
        return timed(command, {"ITEMS": "2000", "STEELYARD_HOME": home}).wall_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that holds a manifest.json")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        pairs = enlarged(given.corpus, Path(folder))
        commands = {
            TRIVIAL: run("first"),
            f"`pairs run`, {pairs:,} pairs": [STEELYARD, "pairs", "run", given.corpus],
            f"`pairs run`, {COPIES * pairs:,} pairs": [STEELYARD, "pairs", "run", folder],
        }
        rounds = [list(map(on_an_empty_store, commands.values())) for _ in range(given.rounds)]
    trivial, once, larger = seconds = list(map(median, zip(*rounds, strict=True)))
    beside = [
        "",
        f"{once / trivial:.2f}x the trivial run (at most 2)",
        f"{larger / once:.2f}x the corpus's (at most {COPIES})",
    ]
    rows = zip(commands, (f"{each:.2f}" for each in seconds), beside, strict=True)
    print_table(["Command", "Seconds", "Ratio"], rows)


if __name__ == "__main__":
    main()
