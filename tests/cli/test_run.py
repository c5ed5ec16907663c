"""`run`, and the commands that look at what it made."""

import json
import os
import subprocess
import textwrap

import pytest
from support.commands import (
    ROOT,
    STEELYARD,
    descendants,
    steelyard,
    steelyard_json,
    still_running,
    wait_until,
)
from support.jobs import DOUBLE, SCORING
from support.seed import seed_example

BENCHMARK = """
items = [Item(id=f"i{n}", input=n, reference=2 * n, tags=[f"mod{n % 2}"]) for n in range(SIZE)]
bench = Benchmark(
    name="doubling", dataset=Dataset(name="numbers", items=items), evaluator=score, reducer=reduce,
    protocol={"penalty": 1}, metrics=[Metric("rate", "higher", "right")],
)
"""
RUN = ["run", "jobs.py:bench", "--candidate", "jobs.py:double"]
LOGGED = """
import os, time
def double(x):
    with open(__file__ + ".calls", "a") as log: print(x, file=log)
    pause("candidate", x)
    return 2 * x
plain_score, plain_reduce = score, reduce
def score(request):
    pause("evaluator", request.item.input)
    return plain_score(request)
def reduce(request):
    pause("reducer", 5)
    return plain_reduce(request)
def pause(stage, x):
    if x == 5 and os.environ.get("PAUSE") == stage:
        open(__file__ + ".paused", "w").close()
        time.sleep(30)
"""


@pytest.fixture
def write(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*parts, size=4, old="", new=""):
        text = SCORING + "".join(map(textwrap.dedent, parts)) + BENCHMARK.replace("SIZE", str(size))
        (tmp_path / "jobs.py").write_text(text.replace(old, new))

    return write


def versions(document):
    return [document[part] for part in ("benchmark", "dataset", "candidate")]


def rate(document):
    return document["summary"]["metrics"]["rate"]


def test_the_seeds_file_runs_with_only_its_import_changed(write, tmp_path):
    (tmp_path / "jobs.py").write_text(seed_example())
    (tmp_path / "numbers.py").write_text(
        "from jobs import *\nfrom steelyard import *\n"
        "items = [Item(n, {'value': n, 'fail': n == 2}, {'target': 2 * n}) for n in (1, 2, 3, 4)]\n"
        "bench = Benchmark(name='numbers', dataset=Dataset('numbers', items),"
        " evaluator=score_number, reducer=reduce_numbers, protocol={'failure_penalty': 100})"
    )
    found = steelyard_json("run", "numbers.py:bench", "--candidate", "jobs.py:predict")
    assert found["summary"] == {
        "metrics": {"rmse": 5.0, "failed_items": 1},
        "annotations": {},
        "evidence": {"items": ["1", "2", "3", "4"]},
    }


def test_the_numbers_example_shows_its_failure(home):
    path = ROOT / "examples/numbers/doubling.py"
    done = steelyard("run", f"{path}:benchmark", "--candidate", f"{path}:by_ratio")
    assert "rmse          5\nfailed_items  1\n" in done.stdout
    assert "failed 1 trial (1 exception). The first was q2: ZeroDivisionError" in done.stdout
    assert "Latency p50" in done.stdout


def test_the_digits_example_ends_in_a_real_difference(home):
    folder = ROOT / "examples/digits"
    for reader in "nearest_mean", "nearest_neighbour", "three_neighbours":
        steelyard(
            "run", f"{folder}/digits.py:benchmark", "--candidate", f"{folder}/readers.py:{reader}"
        )
    found = steelyard_json("compare", "nearest_mean@1", "nearest_neighbour@1")["metrics"]
    assert [each["verdict"] for each in found.values()] == ["better", "better"]
    assert [each["rank"] for each in steelyard_json("rank", "digits")["ranking"]] == [1, 1, 3]


def test_what_programs_print_stays_out_of_the_json(write):
    write("print('loading')\ndef double(x):\n    print('working')\n    return 2 * x\n")
    done = steelyard(*RUN, "--json")
    found = json.loads(done.stdout)
    assert (rate(found), f"Evaluation {found['evaluation']}" in done.stderr) == (1, True)


def test_new_content_takes_the_next_number(write):
    write(DOUBLE)
    assert versions(steelyard_json(*RUN)) == ["doubling@1", "numbers@1", "double@1"]
    write(DOUBLE, old="return 2 * x", new="return 3 * x")
    assert versions(steelyard_json(*RUN)) == ["doubling@1", "numbers@1", "double@2"]
    write(DOUBLE, size=5)
    assert versions(steelyard_json(*RUN, "--version", 7)) == ["doubling@7", "numbers@7", "double@7"]
    write(DOUBLE)
    assert versions(steelyard_json(*RUN)) == ["doubling@1", "numbers@1", "double@1"]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("return 2 * x", "return x", "jobs.py changed"),
        ("range(4)", "range(5)", "dataset numbers@1 is published with other content"),
        ('"answered"', '"done"', "the evaluator score changed"),
        ('"penalty": 1', '"penalty": 2', "the protocol changed"),
    ],
)
def test_other_content_under_a_used_number_is_refused(write, old, new, changed):
    write(DOUBLE)
    steelyard(*RUN, "--version", 1)
    steelyard(*RUN, "--version", 1)
    write(DOUBLE, old=old, new=new)
    assert changed in steelyard(*RUN, "--version", 1, status=2).stderr
    assert len(steelyard_json("benchmark", "list")["benchmarks"][0]["evaluations"]) == 2


def test_a_published_candidate_outlives_its_files(write, tmp_path):
    (helper := tmp_path / "helper.py").write_text("FACTOR = 2")
    write("def double(x):\n    import helper\n    return helper.FACTOR * x\n")
    steelyard(*RUN)
    helper.write_text("FACTOR = 3")
    write(DOUBLE, old="return 2 * x", new="return -1")
    assert rate(steelyard_json("run", "jobs.py:bench", "--candidate", "double@1")) == 1
    helper.unlink()
    (tmp_path / "jobs.py").unlink()
    assert rate(steelyard_json("run", "doubling@1", "--candidate", "double@1")) == 1


def test_a_published_candidate_outlives_the_file_of_its_dataset(write, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("input,reference\n1,2\n")
    write(DOUBLE, old='Dataset(name="numbers", items=items)', new="load_dataset('rows.csv')")
    steelyard(*RUN)
    rows.unlink()
    assert rate(steelyard_json("run", "doubling@1", "--candidate", "double@1")) == 1


def test_a_candidate_may_use_the_items_of_another_file(write, tmp_path):
    write("")
    (tmp_path / "peek.py").write_text("import jobs\ndef peek(x): return jobs.items[x].reference")
    assert rate(steelyard_json("run", "jobs.py:bench", "--candidate", "peek.py:peek")) == 1


def test_a_candidate_gets_the_modules_of_its_own_folder(write, tmp_path):
    (tmp_path / "helper.py").write_text("FACTOR = 0")
    write("import helper\n")
    (other := tmp_path / "other").mkdir()
    (other / "helper.py").write_text("FACTOR = 2")
    (other / "jobs.py").write_text("import helper\ndef double(x): return helper.FACTOR * x")
    assert rate(steelyard_json("run", "jobs.py:bench", "--candidate", "other/jobs.py:double")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gone.py:bench", "--candidate", "jobs.py:double"], "There is no file gone.py"),
        (["run", "jobs.py", "--candidate", "jobs.py:double"], "after a colon. It has bench"),
        (["run", "jobs.py:bench", "--candidate", "jobs.py:doubel"], "has no doubel. It has score"),
        (["run", "jobs.py:items", "--candidate", "jobs.py:double"], "must be a Benchmark"),
        (["run", "jobs.py:bench", "--candidate", "double@3"], "No candidate double@3"),
        ([*RUN, "--repeats", "0"], "number of repeats"),
        (["benchmark", "status", "%"], "There is no evaluation '%'"),
        (["compare", "gone.json", "gone.json"], "gone.json cannot be read"),
        (["rank", "nothing"], "No benchmark nothing"),
        (["dataset", "show", "numbers@x"], "no version number"),
    ],
)
def test_a_mistake_gets_a_sentence(write, arguments, message):
    write(DOUBLE)
    printed = steelyard(*arguments, status=2).stderr
    assert message in printed
    assert "Traceback" not in printed


def start_paused(tmp_path, stage):
    environment = {**os.environ, "PAUSE": stage}
    command = [*STEELYARD, *RUN, "--parallel", "1"]
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
    evaluation = run.stderr.readline().split()[1][:8]
    wait_until((tmp_path / "jobs.py.paused").exists)
    finished = 8 if stage == "reducer" else 5
    wait_until(lambda: steelyard_json("benchmark", "status", evaluation)["finished"] == finished)
    return run, evaluation


@pytest.mark.parametrize("stage", ["candidate", "evaluator", "reducer"])
def test_a_kill_in_any_stage_loses_no_finished_trial(write, tmp_path, stage):
    write(LOGGED, size=8)
    run, evaluation = start_paused(tmp_path, stage)
    with run:
        workers = descendants(run.pid)
        run.kill()
    wait_until(lambda: not still_running(workers), 5)
    status = steelyard_json("benchmark", "status", evaluation)
    assert (status["state"], status["summary"]) == ("incomplete", None)
    assert "is incomplete" in steelyard("compare", evaluation, evaluation, status=2).stderr
    (tmp_path / "jobs.py").unlink()
    assert rate(steelyard_json("benchmark", "resume", evaluation)) == 1
    calls = sorted((tmp_path / "jobs.py.calls").read_text().split())
    assert calls == sorted("01234567" + "5" * (stage == "candidate"))


@pytest.mark.parametrize("stage", ["candidate", "reducer"])
def test_a_running_evaluation_can_be_watched_and_cancelled(write, tmp_path, stage):
    write(LOGGED, size=8)
    run, evaluation = start_paused(tmp_path, stage)
    with run:
        assert steelyard_json("benchmark", "status", evaluation)["state"] == "running"
        for command in "resume", "delete":
            assert "is running" in steelyard("benchmark", command, evaluation, status=2).stderr
        assert steelyard_json("benchmark", "cancel", evaluation)["state"] == "cancelled"
        assert run.wait(10) == 3
    assert rate(steelyard_json("benchmark", "resume", evaluation)) == 1


def test_after_an_evaluators_bug_rescoring_keeps_the_answers(write, tmp_path):
    write(
        LOGGED,
        size=8,
        old='pause("evaluator", request.item.input)',
        new="1 / (request.item.input - 5)",
    )
    failed = steelyard(*RUN, "--parallel", 1, "--json", status=3)
    assert (failed.stdout, "failed on the item i5" in failed.stderr) == ("", True)
    assert "After a fix, use `run` or `benchmark rescore`" in failed.stderr
    write(LOGGED, size=8)
    found = steelyard_json("benchmark", "rescore", failed.stderr.split()[1], "jobs.py:bench")
    assert (rate(found), versions(found)) == (1, ["doubling@2", "numbers@1", "double@1"])
    assert (tmp_path / "jobs.py.calls").read_text().split() == list("01234567")


def test_rescoring_takes_new_references_but_not_new_inputs(write):
    write(DOUBLE)
    evaluation = steelyard_json(*RUN)["evaluation"]
    write("", old="reference=2 * n", new="reference=n * n")
    assert rate(steelyard_json("benchmark", "rescore", evaluation, "jobs.py:bench")) == 0.5
    write("", size=5)
    assert "i4" in steelyard("benchmark", "rescore", evaluation, "jobs.py:bench", status=2).stderr


WRITING = """
def double(x):
    open("results/note.txt", "w").write(f"note {x} " * 1000)
    return 2 * x if x else 1 / 0
"""


def test_evidence_is_filtered_and_its_artifacts_exported(write, tmp_path):
    write(WRITING, old='id=f"i{n}"', new='id=f"../{n}"')
    evidence = ["benchmark", "evidence", steelyard_json(*RUN)["evaluation"][:6]]

    def ids(*flags):
        return [trial["id"] for trial in steelyard_json(*evidence, *flags)["trials"]]

    assert ids("--outcome", "exception") == ["../0"]
    assert ids("--tag", "mod1", "--limit", 1) == ["../1"]
    assert "ZeroDivisionError" in steelyard(*evidence, "--item", "../0").stdout
    assert ids("--item", "../2", "--export", "out") == ["../2"]
    (copy,) = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert copy == tmp_path / "out/..%2F2/0/candidate/results/note.txt"
    assert copy.read_text().startswith("note 2")


def test_deleting_frees_only_what_no_other_evaluation_uses(write, home):
    write(WRITING)
    first, second = (steelyard_json(*RUN)["evaluation"] for _ in range(2))
    assert steelyard_json("benchmark", "delete", first)["freed_bytes"] == 0
    assert "no evaluation" in steelyard("benchmark", "delete", second, first, status=2).stderr
    assert steelyard_json("benchmark", "delete", second)["freed_bytes"] > 4 * 7000
    assert not any(path.is_file() for path in (home / "outputs").rglob("*"))
    assert rate(steelyard_json("run", "doubling@1", "--candidate", "double@1")) == 0.75


def test_a_gate_against_an_exported_baseline(write, tmp_path):
    write(DOUBLE, size=40)
    steelyard("benchmark", "export", steelyard_json(*RUN)["evaluation"], "--output", "base.json")
    elsewhere = {"STEELYARD_HOME": tmp_path / "ci"}
    for body, status, verdict in ("x + x", 0, "inconclusive"), ("x", 1, "worse"):
        write(DOUBLE, size=40, old="return 2 * x", new=f"return {body}")
        new = steelyard_json(*RUN, **elsewhere)["evaluation"]
        gate = ["compare", "base.json", new, "--fail-on-regression"]
        found = steelyard_json(*gate, status=status, **elsewhere)["metrics"]["rate"]
        assert list(found) == ["baseline", "candidate", "difference", "interval", "p", "verdict"]
        assert found["verdict"] == verdict


def test_a_dataset_is_added_shown_and_used(write, tmp_path):
    write(DOUBLE)
    (tmp_path / "more.csv").write_text("input;reference\n5;10\n6;13\n")
    assert steelyard_json("dataset", "add", "more.csv")["dataset"] == "more@1"
    assert [each["size"] for each in steelyard_json("dataset", "list")["datasets"]] == [2]
    assert steelyard_json("dataset", "show", "more")["items"][1]["reference"] == 13
    found = steelyard_json(*RUN, "--dataset", "more@1")
    assert (found["dataset"], rate(found)) == ("more@1", 0.5)


ON_A_SMALL_DISK = """
mount -t tmpfs -o size=2m tmpfs "$DISK" || exit
"$@" run jobs.py:bench --candidate jobs.py:double --parallel 1
echo "status $?"
mount -o remount,size=200m "$DISK"
"$@" benchmark resume double@1 --json
"""


@pytest.mark.parametrize(
    ("filling", "on_disk"),
    [
        ("if x % 2: return os.urandom(20_000).hex()", ""),
        ("Path('results/a').write_bytes(os.urandom(40_000))", ""),
        ("Path('results/a').write_bytes(os.urandom(3_000_000 * (x == 9)))", "TMPDIR"),
    ],
    ids=["database", "artifacts", "working folder"],
)
def test_a_full_disk_gives_a_clear_error_and_an_intact_store(write, tmp_path, filling, on_disk):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run(["sh", "-c", f"{' '.join(unshare)} true"], capture_output=True).returncode:
        pytest.skip("a small disk needs `unshare` and a mount namespace")
    candidate = f"def double(x):\n    {filling}\n    return x % 2 or 2 * x\n"
    write("import os\nfrom pathlib import Path\n", candidate, size=200)
    (disk := tmp_path / "disk").mkdir()
    places = dict.fromkeys(filter(None, ("DISK", "STEELYARD_HOME", on_disk)), str(disk))
    command = [*unshare, "sh", "-c", ON_A_SMALL_DISK, "sh", *STEELYARD]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **places})
    first, resumed = done.stdout.splitlines()
    assert first == "status 3"
    assert "disk is full" in done.stderr or "No space left" in done.stderr
    assert "Traceback" not in done.stderr
    summary = json.loads(resumed)["summary"]
    assert (summary["metrics"], set(summary["evidence"])) == ({"rate": 0.5}, {"answered"})
