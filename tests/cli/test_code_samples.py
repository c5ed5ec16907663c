import gzip
import json

import pytest
from support.commands import shared, steelyard, steelyard_json, write_rows
from support.tasks import task

PROGRAM = "def f(x):\n    return 2 * x\n"
REPLY = f"Here it is:\n```python\n{PROGRAM}print(f(1))\n```\n"


@pytest.fixture
def dataset(tmp_path):
    return ["--dataset", write_rows(tmp_path / "tasks.jsonl", [task("A/1"), task("A/2")])]


def rows_in(content):
    return [json.loads(line) for line in content.splitlines()]


def test_sanitize_keeps_every_row_and_its_other_fields(tmp_path, dataset):
    rows = [
        {"task_id": "A/1", "solution": REPLY, "cost": 3},
        {"task_id": "B/1", "completion": REPLY},
        {"task_id": 2, "completion": "```\nreturn 2 * x\n```"},
        {"task_id": "A/2", "solution": "No \ud800."},
    ]
    samples = write_rows(tmp_path / "m.raw.jsonl", rows)
    report = steelyard_json("code", "sanitize", samples, *dataset)
    output = tmp_path / "m.raw-sanitized.jsonl"
    assert rows_in(output.read_text()) == [
        {"task_id": "A/1", "solution": PROGRAM, "cost": 3},
        rows[1],
        {"task_id": 2, "solution": PROGRAM},
        rows[3],
    ]
    assert report == {
        "samples": 4,
        "changed": 2,
        "no_answer": {"A/2": 1},
        "unknown_tasks": {"B/1": 1},
        "output_file": str(output),
    }


def test_sanitize_opens_only_the_dataset_that_the_ids_name(tmp_path):
    row = {"task_id": "HumanEval/23", "completion": "```\nreturn len(string)\n```"}
    samples, output = write_rows(tmp_path / "s.jsonl", [row]), tmp_path / "out.jsonl"
    humaneval = shared("data/evalplus/HumanEvalPlus.jsonl.gz")
    overrides = {"HUMANEVAL_OVERRIDE_PATH": humaneval, "MBPP_OVERRIDE_PATH": tmp_path / "absent"}
    steelyard("code", "sanitize", "--samples", samples, "--output_file", output, **overrides)
    assert rows_in(output.read_text())[0]["solution"].startswith("def strlen(string: str)")


def test_in_place_a_file_keeps_its_format(tmp_path, dataset):
    samples = tmp_path / "s.json.gz"
    samples.write_bytes(gzip.compress(json.dumps([{"task_id": 1, "solution": REPLY}] * 2).encode()))
    steelyard("code", "sanitize", samples, "--inplace", *dataset)
    rows = json.loads(gzip.decompress(samples.read_bytes()))
    assert rows == [{"task_id": 1, "solution": PROGRAM}] * 2


def test_a_bad_row_leaves_the_file_as_it_was(tmp_path, dataset):
    samples = write_rows(tmp_path / "s.jsonl", [{"task_id": 1, "solution": REPLY}, {"task_id": 2}])
    before = samples.read_bytes()
    done = steelyard("code", "sanitize", samples, "--inplace", *dataset, status=2)
    assert "s.jsonl, line 2: the row has no `solution`" in done.stderr
    assert samples.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.jsonl", "tasks.jsonl"]


def test_a_folder_is_sanitized_beside_itself_and_never_mixed_with_an_older_run(tmp_path, dataset):
    for name in "A_1", "B_1":
        (tmp_path / "run" / name).mkdir(parents=True)
        (tmp_path / "run" / name / "7.py").write_text(REPLY)
    steelyard("code", "sanitize", tmp_path / "run", *dataset)
    output = tmp_path / "run-sanitized"
    assert [path.read_text() for path in sorted(output.glob("*/7.py"))] == [PROGRAM, REPLY]
    (output / "A_1" / "8.py").write_text(PROGRAM)
    done = steelyard("code", "sanitize", tmp_path / "run", *dataset, status=2)
    assert "8.py is not from these samples" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the samples once"),
        (["s.jsonl", "--output-file", "s.jsonl"], "use --inplace"),
        (["s.jsonl", "--output-file", "tasks.jsonl"], "would overwrite tasks.jsonl"),
        (["s.jsonl", "--inplace", "--output-file", "o.jsonl"], "Give one"),
    ],
)
def test_sanitize_refuses_unclear_paths(tmp_path, dataset, arguments, message):
    write_rows(tmp_path / "s.jsonl", [{"task_id": 1, "solution": REPLY}])
    done = steelyard("code", "sanitize", *arguments, *dataset, status=2, cwd=tmp_path)
    assert message in done.stderr


def test_syncheck_lists_each_problem_and_exits_with_1(tmp_path, dataset):
    texts = [PROGRAM, " ", "def f(:\n", "return 1"]
    samples = write_rows(tmp_path / "s.jsonl", [{"task_id": 1, "solution": t} for t in texts])
    flags = ["--samples", samples, *dataset, "--nsample_check", 5, "--verbose"]
    assert steelyard("code", "syncheck", *flags, status=1).stdout.splitlines() == [
        "No sample for 1 task: A/2.",
        "A/1 has 4 of 5 samples.",
        f"{samples}, line 2: the sample for A/1 is empty.",
        f"{samples}, line 3: the sample for A/1 does not compile: invalid syntax, on its line 1.",
        f"{samples}, line 4: the sample for A/1 does not compile: 'return' outside function, "
        "on its line 1.",
        "Complete: 0 of 2 tasks.",
        "Compiling: 1 of 4 samples.",
    ]


def test_syncheck_passes_a_whole_file(tmp_path, dataset):
    rows = [{"task_id": each, "completion": "    return '\\d'"} for each in (1, 2, 3)]
    samples = write_rows(tmp_path / "s.jsonl", rows)
    report = steelyard_json("code", "syncheck", samples, dataset[1])
    assert (report["ok"], report["samples"], report["unknown_tasks"]) == (True, 2, {"3": 1})
