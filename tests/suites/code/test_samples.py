from contextlib import closing

import pytest
from support.commands import write_rows
from support.tasks import task

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.code.samples import Samples
from steelyard.suites.code.task_finder import dataset_named_by
from steelyard.suites.code.tasks import DatasetChoice, open_tasks


def tasks_of(tmp_path, *rows):
    return open_tasks(DatasetChoice(str(write_rows(tmp_path / "tasks.jsonl", rows))), Home())


@pytest.fixture
def tasks(tmp_path):
    return tasks_of(tmp_path, task("Mbpp/2"), task("Mbpp/20"))


def read(tmp_path, tasks, *rows):
    with closing(Samples(write_rows(tmp_path / "samples.jsonl", rows), tasks)) as samples:
        return samples, list(samples.solutions())


def test_every_spelling_of_an_id_means_the_same_task(tmp_path, tasks):
    ids = ["Mbpp/2", "MBPP/2", "Mbpp_2", "mbpp-2", " Mbpp/2 ", "Mbpp/002", "2", 2, 2.0]
    samples, _ = read(tmp_path, tasks, *({"task_id": each, "solution": "x"} for each in ids))
    assert ([task.id for task in samples.tasks], samples.counts) == (["Mbpp/2"], [len(ids)])


def test_a_number_that_two_tasks_share_is_refused(tmp_path):
    tasks = tasks_of(tmp_path, task("A/1"), task("B/1"))
    with pytest.raises(InputError, match="line 1: the id '1' could mean A/1 or B/1"):
        read(tmp_path, tasks, {"task_id": 1, "solution": "x"})


@pytest.mark.parametrize(
    ("fields", "whole"),
    [
        ({"solution": "s", "score": [1]}, "s"),
        ({"completion": " c"}, "def f(x):\n c"),
        ({"solution": "s", "completion": "c"}, "s"),
        ({"solution": "", "completion": "c"}, ""),
        ({"solution": None, "completion": " c"}, "def f(x):\n c"),
        ({"solution": None}, ""),
        ({"solution": float("nan")}, ""),
        ({"SOLUTION ": "s"}, "s"),
        ({"solution": "s", "Solution": "an explanation"}, "s"),
        ({"Solution": "an explanation", "completion": " c"}, "def f(x):\n c"),
        ({"solution": "\ufeffs"}, "s"),
        ({"completion": None}, ""),
        ({"completion": ""}, ""),
        ({"solution": "'\ud800'"}, "'\ud800'"),
    ],
    ids=ascii,
)
def test_a_row_becomes_a_whole_program(tmp_path, tasks, fields, whole):
    assert read(tmp_path, tasks, {"task_id": 2, **fields})[1] == [whole]


def test_samples_keep_their_order_within_a_task_and_strangers_are_counted(tmp_path, tasks):
    ids = ["Mbpp/20", "Mbpp/2", "Mbpp/9", "Mbpp/20", "HumanEval/2", "Mbpp/9"]
    rows = [{"task_id": each, "solution": str(number)} for number, each in enumerate(ids)]
    samples, solutions = read(tmp_path, tasks, *rows)
    assert solutions == ["1", "0", "3"]
    assert samples.unknown == {"Mbpp/9": 2, "HumanEval/2": 1}


PLAIN = "def f(x):\n    return x\n"


@pytest.mark.parametrize(
    ("sanitize", "programs", "extracted"),
    [
        (None, [PLAIN, PLAIN, f"{PLAIN}f(1)\n", f"{PLAIN}f(", PLAIN], 3),
        (True, [PLAIN] * 5, 5),
        (False, [f"{PLAIN}```"] * 2 + [f"{PLAIN}f(1)\n", f"{PLAIN}f(", f"{PLAIN}</s>"], 0),
    ],
)
def test_code_is_extracted_from_chat_replies(tmp_path, tasks, sanitize, programs, extracted):
    texts = [f"{PLAIN}```", f"{PLAIN}```", f"{PLAIN}f(1)\n", f"{PLAIN}f("]
    rows = [{"task_id": 2, "solution": text} for text in texts]
    rows.append({"task_id": 2, "completion": "    return x\n</s>"})
    with closing(Samples(write_rows(tmp_path / "s.jsonl", rows), tasks, sanitize)) as samples:
        assert (list(samples.solutions()), samples.extracted) == (programs, extracted)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, tasks):
    (folder := tmp_path / "samples" / "Mbpp_2").mkdir(parents=True)
    for number in 10, 2, 0:
        (folder / f"{number}.py").write_bytes(f"x = {number}\r\n".encode("utf-8-sig"))
    for stray in "._0.py", "__init__.py", "notes.txt", "../eval_results.json":
        (folder / stray).write_bytes(b"\xff")
    with closing(Samples(folder.parent, tasks)) as samples:
        assert list(samples.solutions()) == ["x = 0\n", "x = 2\n", "x = 10\n"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"solution": "x"}, "line 1: the row has no `task_id`"),
        ({"task_id": True, "solution": "x"}, "line 1: the row has no `task_id`"),
        ({"task_id": 2, "code": "x"}, "no `solution` or `completion`, only task_id, code"),
        ({"task_id": 2, "solution": ["x"]}, "must be text or null"),
        ({"task_id": 2, "solution": "x" * 1_000_001}, "line 1: the sample is over the limit"),
        ({"task_id": "HumanEval/2", "solution": "x"}, "look like HumanEval.*--dataset humaneval"),
        ({"task_id": 700, "solution": "x"}, "look like MBPP"),
        ({"task_id": "Other/2", "solution": "x"}, "Its ids are like Mbpp/2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_refused(tmp_path, tasks, row, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, tasks, row)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no tasks"),
        ([task("a"), task("a")], "line 2: a is there twice"),
        ([task("a", base=[])], "a has no tests"),
        ([task("a", base_input=[1, 2])], "list of argument lists"),
        ([task("a", entry_point="f()")], "must be a function's name"),
        ([task("a", canonical_solution=None)], "needs `canonical_solution`"),
        ([task("a", prompt="#" * 1_000_001)], "line 1: `prompt` is over the limit"),
        ([task("a", contracts="assert x")], "no field 'contracts'. Call it `contract`"),
        ([task("a", atol=-1)], "`atol` must be a number"),
        ([task("a", base=[nested(150)])], "nested more than 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_task_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        tasks_of(tmp_path, *rows)


def test_the_ids_name_the_dataset_only_if_they_all_agree(tmp_path):
    def named_by(*ids):
        rows = [{"task_id": each, "solution": ""} for each in ids]
        return dataset_named_by(write_rows(tmp_path / "s.jsonl", rows))

    assert (named_by("HumanEval_0"), named_by("Mbpp/2", "MBPP/3")) == ("humaneval", "mbpp")
    for ids in ["HumanEval/0", "Mbpp/2"], ["Mbpp/2", "T/0"], [2]:
        with pytest.raises(InputError, match="Give --dataset"):
            named_by(*ids)
    with pytest.raises(InputError, match="holds no samples"):
        named_by()
