import json
import os
import pty
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from support.commands import (
    ROOT,
    STEELYARD,
    descendants,
    steelyard,
    steelyard_json,
    still_running,
    wait_until,
    write_rows,
)
from support.tasks import needs_linux, program, task

pytestmark = needs_linux

EVALUATE = ["code", "evaluate", "--dataset", "mine.jsonl", "--samples", "run.jsonl"]
RIGHT, PLUS_WRONG, WRONG = "return x + x", "return 2 * min(x, 3)", "return x"


@pytest.fixture(autouse=True)
def folder(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "mine.jsonl", [task("T/0"), task("T/1"), task("T/2")])
    return tmp_path


def write_samples(folder, **bodies):
    rows = [{"task_id": id_, "solution": program(b)} for id_, each in bodies.items() for b in each]
    write_rows(folder / "run.jsonl", rows)


def results(folder):
    return json.loads((folder / "run_eval_results.json").read_text())


def test_the_example_scores_two_sets_of_solutions():
    def plus_score(name):
        flags = ["--dataset", ROOT / "examples/code/tasks.jsonl", "--output-file", os.devnull]
        samples = ROOT / f"examples/code/{name}.jsonl"
        return steelyard_json("code", "evaluate", *flags, "--samples", samples)["pass_at_k"]["plus"]

    assert (plus_score("hasty"), plus_score("careful")) == ({"pass@1": 0.25}, {"pass@1": 0.875})


def test_the_ids_name_the_dataset(folder):
    write_rows(folder / "release.jsonl", [task("HumanEval/0")])
    write_samples(folder, HumanEval_0=[RIGHT])
    command = ["code", "evaluate", "--samples", "run.jsonl"]
    printed = steelyard(*command, HUMANEVAL_OVERRIDE_PATH="release.jsonl").stdout
    assert printed.startswith("humaneval (base tests)\npass@1:\t1.000")


def test_output_and_results_file_are_those_of_evalplus(folder):
    write_samples(folder, T_0=[RIGHT, WRONG], T_1=[PLUS_WRONG, WRONG], T_2=[RIGHT, RIGHT])
    printed = steelyard(*EVALUATE, "--k", "1,2,5").stdout
    assert printed.startswith(
        "mine (base tests)\npass@1:\t0.667\npass@2:\t1.000\n"
        "mine+ (base + extra tests)\npass@1:\t0.500\npass@2:\t0.667\n"
    )
    assert "Left out pass@5, as each task has only 2 samples." in printed
    assert re.search(r"95% intervals, plus: pass@1 0\.\d+ to 0\.\d+", printed)
    found = results(folder)
    assert found["pass_at_k"]["plus"] == {"pass@1": 0.5, "pass@2": pytest.approx(2 / 3)}
    assert {"date", "hash"} <= found.keys()
    assert "subset" not in found
    assert found["eval"]["T/1"][0] == {
        "task_id": "T/1",
        "solution": program(PLUS_WRONG),
        "base_status": "pass",
        "plus_status": "fail",
        "base_fail_tests": [],
        "plus_fail_tests": [[4]],
        "plus_failure": {
            "kind": "wrong_answer",
            "message": "wrong answer",
            "test": 1,
            "input": "(4,)",
            "expected": "8",
            "got": "6",
        },
    }


def test_the_store_may_be_given_by_a_relative_path(folder):
    write_samples(folder, T_0=[RIGHT])
    assert steelyard_json(*EVALUATE, STEELYARD_HOME="here")["pass_at_k"]["plus"] == {"pass@1": 1}


def test_a_subset_never_passes_for_the_whole(folder):
    write_samples(folder, T_1=[RIGHT], U_1=[RIGHT, RIGHT])
    printed = steelyard(*EVALUATE).stdout
    assert "mine (base tests, 1 of 3 tasks)" in printed
    assert "Left out 2 rows for 1 task that mine lacks: U_1." in printed
    assert results(folder)["subset"] == {"tasks": 1, "of": 3, "missing": ["T/0", "T/2"]}
    assert steelyard_json(*EVALUATE)["benchmark"] == "mine-1-of-3@1"


@pytest.mark.parametrize("flags", ["--base_only", "--base-only True", "--base_only=True"])
def test_base_only_in_every_spelling(folder, flags):
    write_samples(folder, T_0=[PLUS_WRONG])
    assert "extra tests" not in steelyard(*EVALUATE, *flags.split(), "--nomini").stdout
    assert results(folder)["eval"]["T/0"][0]["plus_status"] is None


def test_details_list_every_failing_input(folder):
    write_samples(folder, T_0=[PLUS_WRONG])
    steelyard(*EVALUATE)
    steelyard(*EVALUATE, "--test_details")
    assert results(folder)["eval"]["T/0"][0]["plus_fail_tests"] == [[4], [5]]


def test_a_folder_of_samples_gets_its_results_inside(folder):
    (folder / "out/T_0").mkdir(parents=True)
    (folder / "out/T_0/0.py").write_text(program(RIGHT))
    steelyard("code", "evaluate", "--dataset", "mine.jsonl", "--samples", "out/")
    assert json.loads((folder / "out/eval_results.json").read_text())["pass_at_k"]["plus"]


def test_a_missing_module_is_called_out_and_installing_it_changes_the_verdict(folder):
    write_samples(folder, T_0=["import doubling\nreturn doubling.twice(x)"])
    (packages := folder / "site-packages").mkdir()
    printed = steelyard(*EVALUATE, PYTHONPATH=packages).stdout
    assert "1 sample failed for lack of the module doubling" in printed
    (packages / "doubling.py").write_text("def twice(x): return 2 * x")
    assert steelyard_json(*EVALUATE, PYTHONPATH=packages)["pass_at_k"]["plus"] == {"pass@1": 1}


def test_only_what_changed_is_judged_again(folder):
    write_samples(folder, T_0=[RIGHT, RIGHT + "  # a copy"], T_1=[RIGHT, WRONG])
    assert steelyard_json(*EVALUATE)["judged"] == 3
    assert steelyard_json(*EVALUATE)["judged"] == 0
    write_samples(folder, T_0=[RIGHT, RIGHT + "  # a copy"], T_1=[RIGHT, "return 2 * x"])
    edited = steelyard_json(*EVALUATE)
    assert (edited["judged"], edited["pass_at_k"]["plus"]) == (1, {"pass@1": 1})
    assert steelyard_json(*EVALUATE, "--i-just-wanna-run")["judged"] == 3
    write_rows(folder / "mine.jsonl", [task("T/0"), task("T/1", "return 3 * x")])
    retasked = steelyard_json(*EVALUATE)
    assert (retasked["judged"], retasked["pass_at_k"]["plus"]) == (2, {"pass@1": 0.5})


def test_a_reused_verdict_has_the_line_of_its_own_sample(folder):
    write_samples(folder, T_0=["return [][x]", "# why\nreturn [][x]"])
    assert steelyard_json(*EVALUATE)["judged"] == 1
    assert [row["base_failure"]["line"] for row in results(folder)["eval"]["T/0"]] == [3, 4]


@pytest.mark.parametrize(
    ("flags", "environment"),
    [
        (["--min-time-limit", "0.05"], {}),
        ([], {"EVALPLUS_TIMEOUT_PER_TASK": "0.1"}),
        ([], {"EVALPLUS_MAX_MEMORY_BYTES": 200 << 20}),
    ],
)
def test_other_limits_give_another_verdict(folder, flags, environment):
    hungry = "import time\nbytes(300 << 20)\nwhile time.process_time() < 0.3: pass\nreturn 2 * x"
    write_samples(folder, T_0=[hungry])
    assert steelyard_json(*EVALUATE)["pass_at_k"]["base"] == {"pass@1": 1}
    assert steelyard_json(*EVALUATE, *flags, **environment)["pass_at_k"]["base"] == {"pass@1": 0}


@pytest.mark.parametrize(
    ("flags", "environment", "message"),
    [
        (["--samples", "broken.jsonl"], {}, "broken.jsonl, line 3: this is not valid JSON"),
        (["--samples", "absent.jsonl"], {}, "absent.jsonl cannot be read"),
        (["--k", "0"], {}, "--k must be"),
        (["--k", "ten"], {}, "--k is 'ten'"),
        (["--parallel", "0"], {}, "The number of workers is 0"),
        (["--min-time-limit", "nan"], {}, "--min-time-limit"),
        (["--mini"], {}, "Leave them out"),
        (["--output-file", "run.jsonl"], {}, "would overwrite"),
        (["--output-file", "run.jsonl/x"], {}, "cannot be written"),
        ([], {"EVALPLUS_MAX_MEMORY_BYTES": "4GB"}, "Set it to a number"),
        ([], {"EVALPLUS_MAX_MEMORY_BYTES": "4096"}, "-1 for no limit"),
    ],
)
def test_bad_input_exits_2_before_any_work(folder, home, flags, environment, message):
    write_samples(folder, T_0=[RIGHT])
    (folder / "broken.jsonl").write_text((folder / "run.jsonl").read_text() + "\n{oops\n")
    done = steelyard(*EVALUATE, *flags, status=2, **environment)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert (done.stdout, scores_in(home)) == ("", 0)


def scores_in(home):
    with suppress(sqlite3.Error), closing(sqlite3.connect(home / "steelyard.db")) as connection:
        return connection.execute("SELECT count(*) FROM scores").fetchone()[0]
    return 0


def write_slow_samples(folder):
    bodies = [f"import time\ntime.sleep(0.02)\nreturn {2 + n % 2} * x + 0 * {n}" for n in range(40)]
    write_samples(folder, T_0=bodies)


@pytest.mark.parametrize("flags", [[], ["--i-just-wanna-run"]])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_after_a_kill_nothing_stays_behind_and_the_rest_is_finished(folder, home, how, flags):
    write_slow_samples(folder)
    with subprocess.Popen([*STEELYARD, *EVALUATE, *flags], stderr=subprocess.PIPE) as run:
        wait_until(lambda: scores_in(home) >= 4)
        children = descendants(run.pid)
        run.send_signal(how)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode == (-how if how == signal.SIGKILL else 3)
    assert len(children) >= 3
    wait_until(lambda: not still_running(children), 5)
    kept = scores_in(home)
    finished = steelyard_json(*EVALUATE, *flags)
    assert 4 <= kept < 40
    assert (finished["judged"], finished["pass_at_k"]["plus"]["pass@1"]) == (40 - kept, 0.5)


def test_a_lost_worker_is_not_a_score(folder, home):
    write_slow_samples(folder)
    with subprocess.Popen([*STEELYARD, *EVALUATE], stderr=subprocess.PIPE, text=True) as run:
        wait_until(lambda: scores_in(home) >= 4)
        children = descendants(run.pid)
        children[0].kill()
        assert "same command finishes the rest" in run.stderr.read()
    assert run.returncode == 3
    assert not (folder / "run_eval_results.json").exists()
    wait_until(lambda: not still_running(children), 5)
    assert steelyard_json(*EVALUATE)["pass_at_k"]["plus"]["pass@1"] == 0.5


def test_runs_can_share_a_new_store(folder):
    write_slow_samples(folder)
    command = [*STEELYARD, *EVALUATE, "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    scores = [json.loads(run.communicate()[0])["pass_at_k"]["plus"]["pass@1"] for run in runs]
    assert scores == [0.5, 0.5, 0.5]


def test_a_terminal_gets_a_progress_bar_and_intervals_in_line(folder):
    write_slow_samples(folder)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([*STEELYARD, *EVALUATE], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    assert re.search(rb"Judging.*\d+/40", shown)
    assert b"pass@1:\t0.500   95% interval not defined" in shown


def test_a_killed_run_can_be_resumed_by_its_id_and_compared(folder, home):
    write_slow_samples(folder)
    with subprocess.Popen([*STEELYARD, *EVALUATE]) as run:
        wait_until(lambda: scores_in(home) >= 4)
        run.kill()
    assert (
        steelyard_json("benchmark", "resume", "run@1")["summary"]["metrics"]["plus pass@1"] == 0.5
    )
    write_samples(folder, T_0=[RIGHT])
    steelyard(*EVALUATE)
    gated = steelyard_json("compare", "run@1", "run@2", "--fail-on-regression", status=1)
    assert gated["regressions"] == ["base pass@10", "plus pass@10"]


def test_doctor_tries_the_sandbox():
    found = steelyard_json("doctor")
    assert found["ok"]
    assert {"Landlock", "seccomp", "Sandbox"} <= {each["name"] for each in found["features"]}


def test_another_system_gets_a_message_and_no_score(folder):
    write_samples(folder, T_0=[RIGHT])
    pretend = (
        "import sys, sysconfig; sysconfig.get_paths(); sys.platform = 'freebsd14'\n"
        "sys.modules.update(landlockpy=None, seccompy=None)\n"
        "import steelyard; [getattr(steelyard, name) for name in steelyard.__all__]\n"
        "from steelyard.cli import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", pretend, *EVALUATE], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "needs Linux" in done.stderr
