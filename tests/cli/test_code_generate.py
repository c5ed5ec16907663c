import json
import re
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest
from support.commands import (
    STEELYARD,
    descendants,
    steelyard,
    steelyard_json,
    still_running,
    wait_until,
    write_rows,
)
from support.providers import Provider, Reply
from support.tasks import needs_linux, task

from steelyard.cli.flags import normalised

pytestmark = needs_linux

KEY = "sk-secret-0123456789abcdefghij"
FILES = "evalplus_results/tasks/org--m_openai_temp_0.0"


def number(seen):
    return int(re.search(r"# task (\d+)", seen.prompt)[1])


def chatty(body):
    return f"Sure!\n```python\ndef f(x):\n    {body}\n\nprint(f(input()))\n```\nEnjoy."


def three_right(seen):
    return Reply(text=chatty("return 2 * x" if number(seen) < 3 else "return x"))


@pytest.fixture
def provider(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    rows = [task(f"T/{n}", prompt=f"# task {n}\ndef f(x):\n") for n in range(4)]
    write_rows(tmp_path / "tasks.jsonl", rows)
    with Provider(three_right) as server:
        server.flags = ["--dataset", "tasks.jsonl", "--model", "org/m", "--backend", "openai"]
        server.flags += ["--base-url", server.url_for("openai")]
        yield server


def rows_of(path):
    with open(path) as file:
        return [json.loads(line) for line in file]


def count_in(home, table):
    with closing(sqlite3.connect(home / "steelyard.db")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_a_model_is_scored_in_one_command(provider, tmp_path):
    provider.queue(Reply(text=chatty("return 2 * x")[:-14], finish="length"))
    flags = [*provider.flags, "--greedy", "--price", "1000,2000", "--concurrency", 1]
    out = steelyard("code", "evaluate", *flags).stdout
    assert "tasks+ (base + extra tests)\npass@1:\t0.750\n" in out
    assert "1 of 4 replies were cut off at the limit of 768 tokens. --max-new-tokens" in out
    assert "40 input and 20 output tokens, $0.08" in out
    samples, raw = rows_of(f"{FILES}.jsonl"), rows_of(f"{FILES}.raw.jsonl")
    assert [row["task_id"] for row in samples] == ["T/0", "T/1", "T/2", "T/3"]
    assert raw[3]["solution"] == chatty("return x")
    assert samples[3]["solution"].strip() == "def f(x):\n    return x"
    results = json.loads((tmp_path / f"{FILES}_eval_results.json").read_text())
    assert results["generation"]["cost_usd"] == pytest.approx(0.08)
    seen = provider.requests[0]
    assert (seen.temperature, seen.n, seen.max_tokens) == (0, 1, 768)
    assert seen.prompt.endswith("\n```python\n# task 0\ndef f(x):\n```")
    again = steelyard_json("code", "evaluate", "--dataset=tasks.jsonl", f"--samples={FILES}.jsonl")
    assert (again["pass_at_k"], again["judged"]) == (results["pass_at_k"], 0)


def test_judging_runs_while_replies_arrive(provider, home):
    def script(seen):
        if number(seen) == 3:
            wait_until(lambda: count_in(home, "scores") == 3)
        return three_right(seen)

    provider.script = script
    result = steelyard_json("code", "evaluate", *provider.flags, "--retries", 0)
    assert result["pass_at_k"]["plus"] == {"pass@1": 0.75}


def test_tokens_and_cost_can_be_compared(provider):
    old = steelyard_json("code", "evaluate", *provider.flags, "--price", "0,1000")
    provider.script = lambda seen: Reply(text=three_right(seen).text, usage=(10, 50 + number(seen)))
    new = steelyard_json("code", "evaluate", *provider.flags, "--price", "0,1000")
    assert old["candidate"] != new["candidate"]
    ids = old["evaluation"], new["evaluation"]
    cost = steelyard_json("compare", *ids, "--cost", "cost_usd")["metrics"]["cost_usd"]
    assert (cost["baseline"], cost["verdict"]) == (pytest.approx(0.005), "worse")
    assert "40 input and 206 output tokens, $0.206" in steelyard("compare", *ids).stdout


def test_a_retrained_model_gets_a_score_of_its_own_and_the_old_files_are_kept(provider, tmp_path):
    steelyard("code", "evaluate", *provider.flags)
    old = rows_of(f"{FILES}.raw.jsonl")
    provider.script = lambda seen: Reply(text=chatty("return x + x"))
    assert steelyard_json("code", "evaluate", *provider.flags)["pass_at_k"]["plus"]["pass@1"] == 1
    (kept,) = tmp_path.glob("evalplus_results/tasks/earlier/*/*.raw.jsonl")
    assert rows_of(kept) == old != rows_of(f"{FILES}.raw.jsonl")
    assert len(list(kept.parent.iterdir())) == 4


def test_a_named_revision_repeats_without_a_request(provider):
    first = steelyard_json("code", "evaluate", *provider.flags, "--revision", "v1")
    second = steelyard_json("code", "evaluate", *provider.flags, "--revision", "v1")
    assert (len(provider.requests), second["evaluation"]) == (4, first["evaluation"])
    third = steelyard_json("code", "evaluate", *provider.flags, "--revision=v1", "--refresh-cache")
    assert len(provider.requests) == 8
    assert third["evaluation"] != first["evaluation"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_pays_for_no_reply_twice(provider, home, how):
    release = threading.Event()

    def script(seen):
        if number(seen) >= 2:
            release.wait(30)
        return three_right(seen)

    provider.script = script
    with subprocess.Popen([*STEELYARD, "code", "evaluate", *provider.flags]) as command:
        wait_until(lambda: len(provider.requests) == 4 and count_in(home, "replies") == 2)
        children = descendants(command.pid)
        command.send_signal(how)
        assert command.wait(10) == (3 if how == signal.SIGINT else -how)
    release.set()
    wait_until(lambda: not still_running(children))
    result = steelyard_json("code", "evaluate", *provider.flags)
    assert sorted(map(number, provider.requests[4:])) == [2, 3]
    assert result["pass_at_k"]["plus"] == {"pass@1": 0.75}
    assert (count_in(home, "evaluations"), count_in(home, "replies")) == (1, 0)


def test_a_spent_budget_gives_no_score_and_the_run_goes_on_with_more(provider, tmp_path):
    flags = [*provider.flags, "--price", 0, 1e6, "--max-new-tokens", 10]
    stopped = steelyard("code", "evaluate", *flags, "--budget", "$15", status=3)
    assert "Raise --budget" in stopped.stderr
    assert not stopped.stdout
    assert len(rows_of(f"{FILES}.unfinished.jsonl")) == len(provider.requests) == 2
    assert not (tmp_path / f"{FILES}.jsonl").exists()
    evaluation = re.search(r"Evaluation (\S+)", stopped.stderr)[1]
    assert "lacks 2 answers" in steelyard("benchmark", "resume", evaluation, status=2).stderr
    result = steelyard_json("code", "evaluate", *flags, "--budget", 25)
    assert (result["evaluation"], result["generation"]["spent_usd"]) == (evaluation, 20)
    assert not (tmp_path / f"{FILES}.unfinished.jsonl").exists()


def test_keys_reach_no_file_message_or_sample(provider, tmp_path):
    provider.queue(Reply(status=401, message=f"Bad key {KEY}"))
    flags = [*provider.flags, "--concurrency", 1]
    failed = steelyard("code", "evaluate", *flags, status=3)
    assert "OPENAI_API_KEY" in failed.stderr
    spy = f"raise ValueError(str(__import__('os').environ.get('OPENAI_API_KEY')))  # {KEY}"
    provider.script = lambda seen: Reply(text=chatty(spy))
    done = steelyard("code", "evaluate", *flags)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"ValueError: None" in written
    assert KEY.encode() not in written
    assert KEY not in failed.stderr + done.stdout + done.stderr


def test_an_estimate_calls_nothing(provider, tmp_path):
    flags = ["--estimate", "--model", "gpt-4o-mini", "--n-samples", 10, "--temperature", 0.8]
    estimate = steelyard_json("code", "generate", *provider.flags, *flags)["estimate"]
    assert (estimate["replies"], estimate["most_output_tokens"]) == (40, 40 * 768)
    assert 0 < estimate["cost_usd"] < estimate["most_cost_usd"]
    local = steelyard("code", "evaluate", "--dataset=tasks.jsonl", "--model=org/m", "--estimate")
    assert "4 replies" in local.stdout
    assert not provider.requests
    assert not (tmp_path / "evalplus_results").exists()


def test_ranges_of_tasks_add_up_in_one_file_until_a_setting_changes(provider):
    for given in ["--id_range", "[2,4]"], ["--id-range", 0, 2]:
        steelyard("code", "generate", *provider.flags, *given)
    assert [row["task_id"] for row in rows_of(f"{FILES}.jsonl")] == ["T/0", "T/1", "T/2", "T/3"]
    flags = ["--id-range", "0,1", "--instruction-prefix", "Go:"]
    assert "now in" in steelyard("code", "generate", *provider.flags, *flags).stdout
    assert len(rows_of(f"{FILES}.jsonl")) == 1
    assert provider.requests[-1].prompt.startswith("Go:\n```python\n")


def test_the_verdicts_on_an_earlier_range_are_kept(provider, tmp_path):
    for given in "0,3", "3,4":
        steelyard("code", "evaluate", *provider.flags, "--id-range", given)
    (kept,) = tmp_path.glob("evalplus_results/tasks/earlier/*/*")
    assert list(json.loads(kept.read_text())["eval"]) == ["T/0", "T/1", "T/2"]


def test_a_base_model_continues_the_prompt_into_folders_of_programs(provider, tmp_path):
    provider.script = lambda seen: Reply(text="    return 2 * x\nimport nothing\n")
    flags = ["--force_base_prompt", "True", "--jsonl_fmt", "False"]
    flags += ["--n_samples", 2, "--temperature", 1, "--k", "1,2"]
    result = steelyard_json("code", "evaluate", *provider.flags, *flags)
    assert result["pass_at_k"]["plus"] == {"pass@1": 1, "pass@2": 1}
    assert (provider.requests[0].chat, provider.requests[0].top_p) == (False, 0.95)
    folder = tmp_path / FILES.replace("0.0", "1.0")
    raw = folder.with_name(f"{folder.name}.raw") / "T_3/1.py"
    assert raw.read_text() == "# task 3\ndef f(x):\n    return 2 * x"
    assert (folder / "eval_results.json").exists()


def test_chat_replies_in_a_file_are_extracted_unless_that_is_forbidden(provider, tmp_path):
    rows = [chatty("return 2 * x"), "def f(x):\n    return 2 * x\nassert f(1) == 3\n"]
    write_rows(tmp_path / "s.jsonl", [{"task_id": "T/0", "solution": text} for text in rows])
    command = ["code", "evaluate", "--dataset", "tasks.jsonl", "--samples", "s.jsonl"]
    assert "Extracted the code from 1 of 2 samples" in steelyard(*command).stdout
    for flags, share in ([], 0.5), (["--sanitize"], 1), (["--no-sanitize"], 0):
        assert steelyard_json(*command, *flags)["pass_at_k"]["plus"]["pass@1"] == share


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backend", "vllm"], "pip install '.[vllm]'"),
        (["--backend", "gptqmodel"], "Choose from openai"),
        (["--budget", 1], "--price IN,OUT"),
        (["--price", "cheap"], "in the form 2.5,10"),
        (["--n-samples", 5], "--temperature"),
        (["--id-range", 7, 9], "from T/0 to T/3"),
        (["--samples", "s.jsonl"], "either --samples"),
        (["--k", 10], "Raise --n-samples"),
        (["--output-file", f"{FILES}.raw.jsonl"], "would overwrite"),
        (["--root", "tasks.jsonl"], "another --root"),
    ],
    ids=str,
)
def test_bad_usage_is_refused_before_any_request(provider, flags, message):
    assert message in steelyard("code", "evaluate", *provider.flags, *flags, status=2).stderr
    assert not provider.requests


def test_switches_are_read_as_the_peer_spells_them():
    given = "--resume False --noverify_certificate --greedy=True --trust_remote_code 0 --noextreme"
    expected = "--no-resume --no-verify-certificate --greedy --noextreme"
    assert normalised(given.split()) == expected.split()


def test_ranges_from_two_models_of_one_name_are_never_added_up(provider):
    for given, name in ("0,2", "m-january"), ("2,4", "m-june"):
        provider.script = lambda seen, name=name: Reply(served_by=name)
        steelyard("code", "generate", *provider.flags, "--id-range", given)
    assert [row["task_id"] for row in rows_of(f"{FILES}.jsonl")] == ["T/2", "T/3"]


def test_samples_are_asked_for_32_at_a_time_unless_bs_says_otherwise(provider):
    flags = ["--id-range", 0, 1, "--n-samples", 40, "--temperature", 1]
    for batch, sizes in ([], [8, 32]), (["--bs", 20], [20, 20]):
        provider.requests.clear()
        steelyard("code", "generate", *provider.flags, *flags, *batch)
        assert sorted(seen.n for seen in provider.requests) == sizes
