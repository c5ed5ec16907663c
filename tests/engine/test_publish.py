"""Identity is content."""

import pytest

from steelyard.engine.publish import store_program
from steelyard.store.home import Home

JOBS = """
import helpers
import model
import plugin
from steelyard import program

PENALTY = 100
WEIGHTS = {}
WEIGHTS["a"] = 1
RULES = []
UNUSED = 5
RULES.append(abs)
default = WEIGHTS.setdefault("b", 41)
with open(__file__.replace("jobs.py", "limit.py")) as file:
    LIMIT = file.read()

def rule(function):
    RULES.append(function)
    return function

def traced(function):
    return function

@rule
def registered(x):
    return x + 11

@traced
@program(timeout_s=5)
def candidate(x):
    return model.predict(x) + UNUSED

def clamp(x):
    return min(x, PENALTY)

@traced
@program(timeout_s=7)
def score(request):
    candidate = request.candidate
    return clamp(helpers.distance(candidate)) * WEIGHTS["a"] + len(RULES) + int(LIMIT)

if __name__ == "__main__":
    print(candidate(1))
"""
FILES = {
    "plugin": "SIDE_EFFECT = 51",
    "helpers": "def distance(x): return 21",
    "model": "def predict(x): return 31",
    "jobs": JOBS,
}


def digests(module, old="", new="", limit="61"):
    module(limit, name="limit")
    for name, text in FILES.items():
        jobs = module(text.replace(old, new), name=name)
    artifacts = Home().artifacts
    # Code that names them might change their module, and would cost an import for comparison.
    return [
        store_program(getattr(jobs, name), artifacts, whole=whole).digest
        for name, whole in [("candidate", True), ("score", False)]
    ]


@pytest.mark.parametrize(
    ("old", "new", "changes_evaluator"),
    [
        ("+ UNUSED", "- UNUSED", False),
        ("UNUSED = 5", "UNUSED = 6", False),
        ("return 31", "return 32", False),
        ("timeout_s=5", "timeout_s=6", False),
        ("print(candidate(1))", "print(candidate(2))", False),
        ("import model", "import model, json", False),
        ("def clamp(x):", "def clamp(x):  # why", False),
        ("PENALTY = 100", "PENALTY = 99", True),
        ('WEIGHTS["a"] = 1', 'WEIGHTS["a"] = 2', True),
        ("RULES.append(abs)", "RULES.append(str)", True),
        ("min(x", "max(x", True),
        ("return 21", "return 22", True),
        ("x + 11", "x + 12", True),
        ('"b", 41', '"b", 42', True),
        ("= 51", "= 52", True),
    ],
)
def test_an_edit_changes_the_digests_of_what_reaches_it(module, old, new, changes_evaluator):
    before, after = digests(module), digests(module, old, new)
    assert before[0] != after[0]
    assert (before[1] != after[1]) == changes_evaluator


def test_a_value_that_the_scoring_rule_loads_is_part_of_it(module):
    assert digests(module)[1] != digests(module, limit="62")[1]
