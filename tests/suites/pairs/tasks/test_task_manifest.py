import json

import pytest

from steelyard.core.errors import InputError
from steelyard.suites.pairs.tasks.manifest import Case, Selection, Weights, open_manifest, selected

TASK = {
    "id": "t1",
    "prompt": "Write f.",
    "expectedSignature": {"functionName": "f"},
    "testCases": [{"input": [1]}],
}


def written(folder, *tasks, name="own.json", **fields):
    (path := folder / name).write_text(json.dumps({"tasks": tasks, **fields}))
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"testCases": None}, r"tasks\[1\].testCases` is missing"),
        ({"testCases": []}, "is empty"),
        ({"testCases": [{"input": [1]}, {"input": []}]}, "has 0 values"),
        ({"prompt": " "}, "no `prompt`"),
        ({"scoring": {"compilation": -1}}, "below 0"),
        ({"scoring": {"compilation": 0, "testCases": 0}}, "no weight"),
        ({"expectedSignature": {"functionName": "f()"}}, "not a name"),
        ({}, "is there twice"),
        ({"scoring": {"compilation": 40, "testCases": 60}}, "above 1"),
        ({"scoring": {"testCase": 1}}, r"`tasks\[1\].scoring.testCase` is unknown. Name it"),
        ({"Prompt": "Again."}, "`tasks.1..Prompt` is there twice"),
        (
            {
                "expectedSignature": {"functionName": "f", "returnType": "int"},
                "testCases": [{"input": [], "expected": "2"}],
            },
            "the text '2' as its int",
        ),
    ],
)
def test_a_faulty_task_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        open_manifest(written(tmp_path, TASK, TASK | change))


def test_the_suite_is_the_one_that_the_manifest_shows(tmp_path):
    named = written(tmp_path, TASK, name="task-manifest-effects.json")
    assert (open_manifest(named).suite, open_manifest(named, "safety").suite) == (
        "effects",
        "safety",
    )
    assert open_manifest(written(tmp_path, TASK, description="Safety tasks")).suite == "safety"
    assert open_manifest(written(tmp_path, TASK, description="No safety")).suite == "completion"


def test_tasks_are_chosen_by_category_and_name(tmp_path):
    tasks = ({**TASK, "id": id, "category": id[0]} for id in ("a1", "a2", "b1"))
    manifest = open_manifest(written(tmp_path, *tasks))
    chosen = selected(manifest, Selection(categories=["A"], tasks=["*1"]))
    assert ([task.id for task in chosen.tasks], chosen.left_out) == (["a1"], ["a2", "b1"])
    with pytest.raises(InputError, match="Choose from a, b"):
        selected(manifest, Selection(categories=["c"]))


def test_a_misspelt_expectation_is_refused(tmp_path):
    task = {"id": 1, "prompt": "p", "expectedSignature": {"functionName": "f"}}
    cases = [{"input": [1], "description": "any"}, {"input": [1], "output": 2}]
    (path := tmp_path / "m.json").write_text(json.dumps({"tasks": [task | {"testCases": cases}]}))
    with pytest.raises(InputError, match=r"`testCases\[1\]` has `output` but no `expected`"):
        open_manifest(path)


def test_keys_are_read_however_they_are_spelled(tmp_path):
    cases = [{"Input": [1], "Expected": None}, {"input": [2], "expects_contract_violation": True}]
    signature, scoring = {"function_name": "f"}, {"TestCases": 0.7, "contracts": None}
    task = {"ID": 1, "prompt": "p", "Scoring": scoring, "expected-signature": signature}
    manifest = open_manifest(written(tmp_path, task | {"test_cases": cases}, Suite=" Safety"))
    [task] = manifest.tasks
    assert (manifest.suite, task.scoring) == ("safety", Weights(0.3, 0.7, 0.2))
    assert task.test_cases == [Case([1], None), Case([2], expects_contract_violation=True)]
