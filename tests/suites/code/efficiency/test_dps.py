import gzip
import json

import pytest
from support.commands import shared

from steelyard.core.stages import Context, ItemResult, Outcome, ReductionInput, Trial
from steelyard.suites.code.efficiency.benchmark import mean_scores, task_scores
from steelyard.suites.code.efficiency.dps import matching_index, scores_at

COUNTS, SCORES = [9000, 5000, 2000, 1000], [30, 50, 80, 100]


@pytest.mark.parametrize(
    ("instructions", "dps", "dps_norm"),
    [(1500, 80, 75), (2020, 80, 75), (2021, 50, 50), (1, 100, 100), (9090, 30, 25), (9091, 0, 0)],
)
def test_clusters_of_3_2_3_2(instructions, dps, dps_norm):
    index = matching_index(instructions, 4, COUNTS.__getitem__)
    assert scores_at(index, SCORES) == {"dps": dps, "dps_norm": dps_norm}


def test_slower_references_are_not_counted_for_a_fast_sample():
    asked = []
    matching_index(1500, 4, lambda index: asked.append(index) or COUNTS[index])
    assert asked == [3, 2]


def published_task(task_id, task):
    """The file holds neither the references nor their scores, so those are worked back from it.

    Only a whole number of references can give the task's DPS_norm. Where samples matched several,
    their scores cannot be told apart, and all get the published mean.
    """
    matched = [sample["matching_cluster_idx"] for sample in task["profiled"]]
    results = []
    if matched:
        mean_rank = sum(index + 1 for index in matched) / len(matched)
        scores = [task["dps"]] * round(100 * mean_rank / task["dps_norm"])
        results = [ItemResult(metrics={"passed": 1, **scores_at(i, scores)}) for i in matched]
    passed = round(task["pass@1"])
    results += [ItemResult(metrics={"passed": n < passed}) for n in range(len(results), 100)]
    figures = ItemResult(metrics=task_scores(results, Context()))
    return Outcome(task_id, figures, {}, (), [Trial(result, {}) for result in results])


def test_the_published_figures_are_reproduced():
    with gzip.open(shared("data/samples/qwen25-7b.evalperf_results.brief.json.gz")) as file:
        published = json.load(file)
    tasks = [published_task(*each) for each in published["eval"].items()]
    for task in tasks:
        theirs = published["eval"][task.id]
        assert len(theirs["profiled"]) == (
            min(theirs["pass@1"], 20) if theirs["pass@1"] >= 10 else 0
        )
        expected = {n: theirs[n] for n in ("dps", "dps_norm", "pass@1") if theirs[n] is not None}
        assert task.result.metrics == pytest.approx(expected, rel=1e-12)
    summary = mean_scores(ReductionInput(items=tasks))
    assert summary.metrics == pytest.approx(published["summary"], rel=1e-12)
    assert summary.annotations["tasks"] == {"dps": 112, "dps_norm": 112, "pass@1": 118}
