"""The real sample files that the judge is measured on."""

import gzip
import json
from typing import NamedTuple

from measuring import DATA

DATASETS = {
    "humaneval": DATA / "evalplus" / "HumanEvalPlus.jsonl.gz",
    "mbpp": DATA / "evalplus" / "MbppPlus.jsonl.gz",
}
OVERRIDES = {f"{name.upper()}_OVERRIDE_PATH": str(path) for name, path in DATASETS.items()}


def rows_of(path):
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


class SampleFile(NamedTuple):
    name: str
    suffix: str = ""

    @property
    def dataset(self):
        return "mbpp" if "mbpp" in self.name else "humaneval"

    @property
    def path(self):
        return DATA / "samples" / f"{self.name}{self.suffix}.jsonl.gz"


FILES = [
    SampleFile("starcoder2-humaneval"),
    SampleFile("starcoder2-mbpp"),
    SampleFile("qwen25coder7b-humaneval-n10", ".sanitized"),
    SampleFile("qwen25coder7b-mbpp-n10", ".sanitized"),
    SampleFile("chat-humaneval", ".sanitized"),
]
