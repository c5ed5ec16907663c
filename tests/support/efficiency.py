"""One task with a heavy input, and solutions to it of known cost: is any number there twice?"""

import json
import random
import shutil

import pytest
from support.tasks import program, task

needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is missing")

NUMBERS = random.Random(1).sample(range(10**6), 1500)
QUADRATIC = program("return any(a == b for i, a in enumerate(x) for b in x[:i])")
SORTING = program("x = sorted(x)\nreturn any(a == b for a, b in zip(x, x[1:]))")
LINEAR = program("return len(set(x)) < len(x)")
TWICE = "return len(set(x)) < len(x)"


def twice_task(task_id):
    return task(task_id, TWICE, base=([1, 2], [3, 3]), plus=([], [4, 5, 4]))


def heavy_row(task_id, references=(QUADRATIC, SORTING, LINEAR), scores=(30, 80, 100), x=NUMBERS):
    return {
        "task_id": task_id,
        "entry_point": "f",
        "pe_input": json.dumps([[x]]),
        "reference": list(references),
        "scores": list(scores),
    }
