import json

import pytest
from support.commands import write_rows
from support.tasks import task

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.code.curation.solutions import gathering
from steelyard.suites.code.task_finder import TaskFinder

ROWS = [{"solution": "a"}, {"solution": "b"}]


@pytest.fixture
def finder(tmp_path):
    return TaskFinder(str(write_rows(tmp_path / "tasks.jsonl", [task("T/0"), task("T/1")])), Home())


@pytest.mark.parametrize("listed", [{"profiled": ROWS}, {"results": ROWS, "ref": ROWS}, ROWS])
def test_results_files_and_samples_are_gathered_together(tmp_path, finder, listed):
    results = tmp_path / "results.json"
    tasks = {"T/0": listed, "T/1": {"profiled": []}, "T/9": listed}
    results.write_text(json.dumps({"eval": tasks}, indent=1))
    samples = write_rows(tmp_path / "samples.jsonl", [{"task_id": 0, "completion": "c"}])
    with gathering([results, samples], finder) as gathered:
        assert list(map(json.loads, gathered.path.read_text().splitlines())) == [
            {"task_id": "T/0", "solution": "a"},
            {"task_id": "T/0", "solution": "b"},
            {"task_id": "T/0", "completion": "c"},
        ]
    assert [each.id for each in gathered.task_set.tasks] == ["T/0", "T/1"]
    assert gathered.unknown_tasks == {"T/9": 2}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no samples"),
        ([{"task_id": "T/9", "solution": ""}], "no tests for any solution.*--tasks"),
        ([{"eval": {"T/0": {"dps": 1}}}], "line 1: T/0 has no list"),
        ([{"eval": {"T/0": [{}]}}], r"T/0\[0\]: there is no `solution`"),
    ],
)
def test_a_file_without_usable_solutions_is_refused(tmp_path, finder, rows, message):
    path = write_rows(tmp_path / "given.jsonl", rows)
    with pytest.raises(InputError, match=message), gathering([path], finder):
        pass


def test_results_files_joined_end_to_end_are_all_read(tmp_path, finder):
    path = write_rows(tmp_path / "joined.jsonl", [{"eval": {"T/0": ROWS}}, {"eval": {"T/1": ROWS}}])
    with gathering([path], finder) as gathered:
        assert gathered.counts == {"T/0": 2, "T/1": 2}
