"""What a release stored opens, whole, in every later one. Never write these archives again."""

import json
import subprocess
from pathlib import Path

import pytest

from steelyard import compare, evaluate, load_dataset, load_evaluation, rank, write_report


@pytest.fixture
def first_release(home):
    """The examples `numbers` and `code`, six bundled pairs, and an exported baseline."""
    home.mkdir()
    archive = Path(__file__).with_name("released") / "0.1.0.tar.gz"
    subprocess.run(["tar", "-xzf", archive, "-C", home], check=True)
    return home


def test_every_evaluation_keeps_its_summary_and_its_trials(first_release):
    expected = {
        "by_ratio@1": (4, "rmse", 5),
        "by_sum@1": (4, "rmse", 0),
        "hasty@1": (8, "plus pass@1", 0.25),
        "careful@1": (8, "plus pass@1", 0.875),
        "python-vs-javascript@1": (6, "TokenEconomics", pytest.approx(1.248, abs=5e-4)),
    }
    for name, (trials, metric, value) in expected.items():
        evaluation = load_evaluation(name)
        assert (len(evaluation.rows("trials")), evaluation.summary.metrics[metric]) == (
            trials,
            value,
        )
    assert [row["squared_error"] for row in load_evaluation("by_ratio@1").rows()] == [0, 100, 0, 0]
    assert [item.id for item in load_dataset("quantities@1").items] == ["q1", "q2", "q3", "q4"]
    assert "ZeroDivisionError" in write_report(*expected, format="html").text
    document = json.loads(write_report(*expected, format="json").text)
    assert [len(each["evaluations"]) for each in document["benchmarks"]] == [2, 2, 1]


def test_its_programs_run_and_its_results_compare_with_new_ones(first_release):
    again = evaluate("doubling@1", "by_ratio@1")
    assert again.summary.metrics == {"rmse": 5, "failed_items": 1}
    # `failed_items` is resampled, by a reducer that reads the old trials' artifacts.
    found = compare(first_release / "baseline.json", "by_sum@1").metrics
    assert (found["rmse"].fixed, found["failed_items"].difference) == (["q2"], -1)
    assert [str(place.evaluation.candidate) for place in rank("tasks").places] == [
        "careful@1",
        "hasty@1",
    ]
