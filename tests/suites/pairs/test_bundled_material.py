"""The bundled pairs and tasks are our own, so they run here directly, apart from the drivers."""

import copy
import io
import json
import re
import subprocess
from collections import Counter
from contextlib import redirect_stdout
from functools import cache

import pytest

from steelyard.store.home import Home
from steelyard.suites.pairs.corpus import BUNDLED, open_corpus
from steelyard.suites.pairs.parsing import Parsed
from steelyard.suites.pairs.questions.grading import is_prose

TASKS = BUNDLED.with_name("bundled_tasks")
PAIRS = json.loads((BUNDLED / "manifest.json").read_text())["benchmarks"]
QUESTIONS = [(pair, question) for pair in PAIRS for question in pair["questions"]]
BITS = {"int": 32, "long": 53}

NODE = """
const fs = require("fs");
const observed = JSON.parse(fs.readFileSync(0)).map(([file, name, input]) => {
  let printed = "";
  const load = new Function("console", `${fs.readFileSync(file)}; return ${name};`);
  const called = load({ log: (line) => (printed += line + "\\n") });
  const before = JSON.stringify(input);
  let [value, raises] = [null, false];
  try {
    value = called(...input);
  } catch (error) {
    if (!(error instanceof RangeError || error instanceof SyntaxError)) throw error;
    raises = true;
  }
  return { value, raises, printed, mutates: JSON.stringify(input) !== before };
});
console.log(JSON.stringify(observed));
"""


def in_python(calls):
    observed = []
    for file, name, given in calls:
        exec(file.read_text(), defined := {})
        arguments, value, raises = copy.deepcopy(given), None, False
        with redirect_stdout(io.StringIO()) as output:
            try:
                value = defined[name](*arguments)
            except ValueError:
                raises = True
        effects = {"printed": output.getvalue(), "mutates": arguments != given}
        observed.append({"value": value, "raises": raises, **effects})
    return observed


def in_javascript(calls):
    jobs = [
        [str(file), re.sub("_(.)", lambda letter: letter[1].upper(), name), given]
        for file, name, given in calls
    ]
    done = subprocess.run(
        ["node", "-e", NODE], input=json.dumps(jobs), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


RUN = {"python": in_python, "javascript": in_javascript}


def on_pairs(language, calls):
    return RUN[language](
        [(BUNDLED / p[f"{language}File"], p["calls"][0]["function"], given) for p, given in calls]
    )


def typed(value):
    """So that true is not taken for 1."""
    return isinstance(value, bool), value


@cache
def tasks_in(manifest):
    return json.loads((TASKS / f"{manifest}.json").read_text())["tasks"]


def every_task():
    return [task for name in ("completion", "safety", "effects") for task in tasks_in(name)]


@pytest.fixture
def corpus(home):
    return open_corpus(None, Home())


def test_the_corpus_spans_categories_and_levels(corpus):
    assert len(corpus.pairs) >= 32
    assert len({pair.category for pair in corpus.pairs}) >= 6
    assert {pair.level for pair in corpus.pairs} == {1, 2, 3, 4}
    assert all(2 <= len(pair.questions) <= 4 for pair in corpus.pairs)
    assert not any(is_prose(question) for pair in corpus.pairs for question in pair.questions)


def test_no_one_answer_scores_well():
    answers = Counter(str(question["answer"]) for _, question in QUESTIONS)
    assert max(answers.values()) < len(QUESTIONS) / 4


def test_both_sides_have_the_structure_that_the_questions_state(corpus):
    for pair, row in zip(corpus.pairs, PAIRS, strict=True):
        found = []
        for language, side in zip(corpus.languages, pair.sides, strict=True):
            parsed = Parsed(language, side.text)
            assert parsed.error is None, side.file
            names, loops, branches = parsed.structure
            comments = [node.text.lstrip(b"#/") for node in parsed.nodes.get("comment", ())]
            found.append(([n.lower().replace("_", "") for n in names], loops, branches, comments))
        assert found[0] == found[1], pair.name
        counts = {"functions": len(names), "loops": loops}
        for question in row["questions"]:
            if (counted := question.get("proof", {}).get("observe")) in counts:
                assert question["answer"] == counts[counted], pair.name


def test_both_sides_do_the_same_on_the_given_inputs():
    calls = [(pair, given) for pair in PAIRS for given in pair["calls"][0]["inputs"]]
    sides = zip(calls, on_pairs("python", calls), on_pairs("javascript", calls), strict=True)
    for (pair, given), python, javascript in sides:
        assert json.dumps(python) == json.dumps(javascript), (pair["name"], given)


@pytest.mark.parametrize("language", RUN)
def test_an_answer_that_can_be_computed_is_true(language):
    assert all("proof" in q for _, q in QUESTIONS if q["category"] == "behaviour")
    proved = [(pair, q) for pair, q in QUESTIONS if "input" in q.get("proof", {})]
    observed = on_pairs(language, [(pair, q["proof"]["input"]) for pair, q in proved])
    for (pair, question), seen in zip(proved, observed, strict=True):
        what, answer = question["proof"]["observe"], question["answer"]
        if what == "value":
            answer = json.loads(answer) if str(answer).startswith("[") else answer
            assert typed(seen["value"]) == typed(answer), pair["name"]
        else:
            happened = seen["printed" if what == "prints" else what]
            assert answer == ("yes" if happened else "no"), pair["name"]


def test_the_tasks_cover_four_categories_with_edge_cases():
    assert [len(tasks_in(name)) for name in ("completion", "safety", "effects")] == [50, 12, 10]
    assert len({task["category"] for task in tasks_in("completion")}) == 4
    faults = {"division", "bounds", "overflow", "absence", "validation"}
    assert faults <= {task["category"] for task in tasks_in("safety")}
    assert len({task["id"] for task in every_task()}) == 72
    for task in every_task():
        cases = task["testCases"]
        assert len(cases) >= 5, task["id"]
        assert any(case.get("isEdgeCase") for case in cases), task["id"]
        assert f"named {task['expectedSignature']['functionName']} " in task["prompt"]
        refuses = any(case.get("expectsContractViolation") for case in cases)
        assert refuses == ("signal an error" in task["prompt"]), task["id"]
        assert refuses == (task["category"] == "safety" or task in tasks_in("safety"))


def fits(value, kind):
    if kind.endswith("?"):
        return value is None or fits(value, kind[:-1])
    if kind.endswith("[]"):
        return isinstance(value, list) and all(fits(each, kind[:-2]) for each in value)
    if kind in BITS:
        return type(value) is int and -(2 ** (BITS[kind] - 1)) <= value < 2 ** (BITS[kind] - 1)
    return type(value) is {"bool": bool, "string": str, "double": float}[kind]


def test_every_value_fits_its_declared_type():
    for task in every_task():
        signature = task["expectedSignature"]
        for case in task["testCases"]:
            values = list(zip(case["input"], signature["parameterTypes"], strict=True))
            values += [(case["expected"], signature["returnType"])] if "expected" in case else []
            assert all(fits(*each) for each in values), (task["id"], case)


@pytest.mark.parametrize("language", RUN)
def test_the_reference_solutions_pass_every_case_without_effects(language):
    cases = [(task, case) for task in every_task() for case in task["testCases"]]
    observed = RUN[language](
        [
            (TASKS / t["solutions"][language], t["expectedSignature"]["functionName"], c["input"])
            for t, c in cases
        ]
    )
    wrong = [
        (task["id"], case, seen)
        for (task, case), seen in zip(cases, observed, strict=True)
        if typed(seen["value"]) != typed(case.get("expected"))
        or seen["raises"] != case.get("expectsContractViolation", False)
        or seen["printed"]
        or seen["mutates"]
    ]
    assert wrong == []
