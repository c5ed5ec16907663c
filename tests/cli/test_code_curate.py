import json

import pytest
from support.commands import steelyard, steelyard_json, write_rows
from support.efficiency import needs_valgrind
from support.providers import Provider, Reply
from support.tasks import needs_linux, program, task

pytestmark = [needs_linux, needs_valgrind]


def looping(times, prelude=""):
    return program(f"for _ in range({times} * x): pass\nreturn 2 * x", prelude)


SLOW, MIDDLE, QUICK, QUICKEST = looping(640), looping(160), looping(40), looping(10, "import sys")
WRONG, WRONG_WHEN_HEAVY = program("return 0"), program("return 2 * min(x, 50)")
CLUSTERED = [SLOW, f"# again\n{SLOW}", looping(620), *[MIDDLE] * 2, *[QUICK] * 3, *[QUICKEST] * 2]
GENERATOR = "def perf_input_gen(scale):\n    return [3 * scale]\n"


def rows_of(task_id, solutions):
    return [{"task_id": task_id, "solution": each} for each in solutions]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curate")
    tasks = [task(f"T/{n}", contract="assert x <= 128") for n in range(2)]
    write_rows(folder / "tasks.jsonl", [*tasks, task("T/2", base=[0.5])])
    write_rows(folder / "one.jsonl", rows_of("T/0", [*CLUSTERED[:5], WRONG, WRONG_WHEN_HEAVY]))
    others = rows_of("T/1", [QUICK] * 9 + [WRONG]) + rows_of("T/2", [program("return x + x")] * 10)
    write_rows(folder / "two.jsonl", rows_of("T/0", CLUSTERED[5:]) + others)
    write_rows(folder / "few.jsonl", rows_of("T/0", [QUICK] * 10))
    return folder


def curate(folder, *flags, samples=("one", "two"), run=steelyard_json, **options):
    given = [f"--samples={name}.jsonl" for name in samples]
    usual = ["--dataset=tasks.jsonl", "--meter=cachegrind", "--time-limit=5", "--parallel=1"]
    return run("code", "curate", *given, *usual, *flags, cwd=folder, **options)


@pytest.fixture(scope="module")
def curated(folder):
    return curate(folder)


def test_a_dataset_has_the_slowest_of_each_cluster_and_its_share(folder, curated):
    (row,) = map(json.loads, (folder / "curated.jsonl").read_text().splitlines())
    assert (row["task_id"], row["entry_point"]) == ("T/0", "f")
    assert row["reference"] == [SLOW, MIDDLE, QUICK, QUICKEST]
    assert row["scores"] == [30, 50, 80, 100]
    assert 64 <= json.loads(row["pe_input"])[0][0] <= 128


def test_copies_are_counted_once_and_only_a_program_that_may_vary_is_repeated(curated):
    solutions = curated["measurements"]["T/0"]["solutions"]
    assert {each["source"]: (each["copies"], len(each["counts"])) for each in solutions} == {
        SLOW: (2, 1),
        looping(620): (1, 1),
        MIDDLE: (2, 1),
        QUICK: (3, 1),
        QUICKEST: (2, 5),
    }


def test_all_that_was_left_out_is_explained(curated):
    assert {name: each["reason"] for name, each in curated["dropped"].items()} == {
        "T/1": "too_few_solutions",
        "T/2": "no_input",
    }
    assert [each["source"] for each in curated["measurements"]["T/0"]["set_aside"]] == [
        WRONG_WHEN_HEAVY
    ]


def test_other_criteria_measure_nothing_again_and_an_empty_dataset_is_not_written(folder, curated):
    flags = ["--min_clusters=5", "--output-file=none.jsonl"]
    out = curate(folder, *flags, run=steelyard, status=1).stdout
    assert "4 clusters, under --min-clusters 5" in out
    assert "9 correct solutions, under --min-solutions 10" in out
    assert "T/0: left out 1 solution that passed the tests but not the heavy input" in out
    assert "Measured 2 tasks (2 in an earlier run)" in out
    assert not (folder / "none.jsonl").exists()


def test_code_perf_scores_against_the_dataset(folder, curated):
    files = ["--samples=few.jsonl", "--dataset=curated.jsonl", "--tasks=tasks.jsonl"]
    result = steelyard_json("code", "perf", *files, "--meter=cachegrind", cwd=folder)
    assert result["summary"]["metrics"] == {"dps": 80, "dps_norm": 75, "pass@1": 100}


def test_a_model_writes_generators_that_can_be_given_again(folder):
    flags = ["--min-clusters=1", "--output-file=asked.jsonl"]
    with Provider(lambda seen: Reply(text=f"Here:\n```python\n{GENERATOR}```")) as provider:
        model = ["--model=m", "--base-url", provider.url_for("openai")]
        estimate = curate(folder, *model, "--estimate", samples=["few"])["estimate"]
        assert (estimate["replies"], provider.requests) == (1, [])
        asked = curate(folder, *flags, *model, samples=["few"])
    assert "assert x <= 128" in provider.requests[0].prompt
    assert json.loads((folder / "asked.jsonl").read_text())["pe_input"] == "[[96]]"
    saved = asked["generation"]["samples_file"]
    again = curate(folder, *flags, "--generators", saved, samples=["few"])
    assert (again["kept"], again["measured_now"]) == (asked["kept"], 0)


def test_a_task_whose_generator_fails_is_dropped_with_the_cause(folder):
    (folder / "own.py").write_text("def numbers(scale):\n    return [1000 * scale]\n")
    result = curate(folder, "--generators=own.py", samples=["few"], status=1)
    assert "the contract failed" in result["dropped"]["T/0"]["detail"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--output-file=two.jsonl", "would overwrite two.jsonl"),
        ("--generators=tasks.jsonl", "tasks.jsonl, line 1: a row needs"),
        ("--max-input-mb=65", "--max-input-mb is 65"),
    ],
)
def test_bad_usage_is_refused(folder, flag, message):
    assert message in curate(folder, flag, run=steelyard, status=2).stderr
