"""The same commands on a team's server, with two pools and no store in common."""

import json
import os
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from support.commands import steelyard, steelyard_json, still_running, wait_until, write_rows
from support.efficiency import LINEAR, QUADRATIC, heavy_row, needs_valgrind, twice_task
from support.jobs import SCORING
from support.programs import ECHO, needs, write_benchmark, write_suite
from support.providers import Provider, Reply
from support.seed import seed_example
from support.tasks import needs_linux, program, task
from support.team import Team, own_port

from steelyard.store import evaluations
from steelyard.store.cache import FileCache
from steelyard.store.database import Database
from steelyard.store.home import Home
from steelyard.suites.pairs.tasks.manifest import open_manifest

pytestmark = needs_linux

DOUBLING = """
items = [Item(id=f"i{n}", input=n, reference=2 * n, tags=["odd"] * (n % 2)) for n in range(40)]
benchmark = Benchmark(
    name="doubling", dataset=Dataset("numbers", items), evaluator=score, reducer=reduce,
    metrics=[Metric("rate", "higher")],
)
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with Team(folder, f"--artifacts=file://{folder}/bucket", "--max-running=2") as team:
        (packages := folder / "site-packages").mkdir()
        team.cpu = team.worker(
            "cpu-1", "--slots=2", STEELYARD_TOKEN="secret", PYTHONPATH=str(packages)
        )
        team.worker("gpu-1", "--pool=gpu", "--devices=3,5").wait_for("with 2 slots")
        team.cpu.wait_for("is in the pool")
        yield team


@pytest.fixture
def there(team, tmp_path, home):
    """Runs a command against the server."""

    def run(*arguments, json=True, **options):
        command = steelyard_json if json else steelyard
        return command(*arguments, f"--config={team.config}", cwd=tmp_path, **options)

    yield run
    team.cancel_all()


def running(folder, candidate, source=""):
    (folder / "jobs.py").write_text(SCORING + DOUBLING + source)
    return "run", "jobs.py:benchmark", f"--candidate=jobs.py:{candidate}"


def test_the_seeds_numbers_example_is_answered_in_one_pool_and_scored_in_another(
    team, there, tmp_path
):
    placed = seed_example().replace("def predict", "@program(pool='gpu')\ndef predict")
    (tmp_path / "jobs.py").write_text(
        placed.replace("import math", "import math\nfrom steelyard import *")
        + """
items = [Item(f"n{n}", {"value": n, "fail": n == 2}, {"target": 2 * n}) for n in (1, 2, 3, 4)]
numbers = Benchmark(
    name="numbers", dataset=Dataset("seed", items), evaluator=score_number, reducer=reduce_numbers,
    protocol={"failure_penalty": 100},
)
"""
    )
    result = there("run", "jobs.py:numbers", "--candidate=jobs.py:predict")
    assert json.dumps(result["summary"]["metrics"]) == '{"rmse": 5.0, "failed_items": 1}'
    trials = there("benchmark", "evidence", result["evaluation"], "--export=out")["trials"]
    assert {(each["candidate"]["worker"], each["worker"]) for each in trials} == {
        ("gpu-1", "cpu-1")
    }
    assert (
        tmp_path / "out/n2/0/evaluator/results/item.json"
    ).read_text() == '{"squared_error": 100.0}'
    workers = there("benchmark", "status", result["evaluation"])["provenance"]["workers"]
    assert {name: each["devices"] for name, each in workers.items()} == {
        "gpu-1": ["3", "5"],
        "cpu-1": [],
    }
    assert any((team.folder / "bucket/outputs").glob("*/*"))


def test_each_slot_has_one_device_and_no_credentials(team, there, tmp_path):
    (met := tmp_path / "met").mkdir()
    looking = f"""
import os, time
@program(pool="gpu", timeout_s=60)
def look(x):
    open(f"{met}/{{os.getpid()}}", "w").close()
    while len(os.listdir("{met}")) < 2:  # or one slot might take every item
        time.sleep(0.02)
    return [os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]]
def environment(x): return dict(os.environ) if x == 0 else None
"""

    def answers(candidate):
        evaluation = there(*running(tmp_path, candidate, looking))["evaluation"]
        return [
            each["candidate"]["value"]
            for each in there("benchmark", "evidence", evaluation)["trials"]
        ]

    assert sorted(device for _, device in set(map(tuple, answers("look")))) == ["3", "5"]
    seen = json.dumps(answers("environment")[0])
    assert not re.search("sy_|secret|PRIVATE KEY|STEELYARD_TOKEN", seen)


def test_comparing_ranking_reporting_and_datasets_work_there_and_import_nothing_on_the_server(
    team, there, tmp_path
):
    source = f"""
import os
open({str(tmp_path / "importers")!r}, "a").write(f"{{os.getpid()}} ")
def good(x): return 2 * x
def poor(x): return 2 * x * (x % 2)
def strict(request): return ItemResult(metrics={{"right": request.candidate.value == 2}})
other = Benchmark(name="other", dataset=benchmark.dataset, evaluator=strict, reducer=reduce)
"""
    good, poor = (there(*running(tmp_path, name, source)) for name in ("good", "poor"))
    there("benchmark", "export", "good@1", "--output=baseline.json.gz")
    rate = there("compare", "baseline.json.gz", "poor@1", "--fail-on-regression", status=1)[
        "metrics"
    ]["rate"]
    assert (rate["baseline"], rate["candidate"], rate["verdict"]) == (1, 21 / 40, "worse")
    assert [each["candidate"] for each in there("rank", good["benchmark"])["ranking"]] == [
        "good@1",
        "poor@1",
    ]
    assert there("report", "good@1", "poor@1", json=False).stdout.startswith(
        "## ✗ Regression in rate"
    )
    assert there("benchmark", "rescore", "good@1", "jobs.py:other")["summary"]["metrics"] == {
        "rate": 1 / 40
    }
    assert str(team.server.process.pid) not in (tmp_path / "importers").read_text().split()

    (tmp_path / "few.csv").write_text("id,input,reference\na,1,2\nb,2,5\n")
    assert there("dataset", "add", "few.csv")["size"] == 2
    assert "few@1" in [each["dataset"] for each in there("dataset", "list")["datasets"]]
    again = there(
        "run",
        good["benchmark"],
        "--candidate=good@1",
        "--dataset=few",
        STEELYARD_HOME=tmp_path / "other",
    )
    assert again["summary"]["metrics"] == {"rate": 0.5}
    assert there("benchmark", "delete", poor["evaluation"])["deleted"] == [poor["evaluation"]]


def test_large_files_travel_by_digest_both_ways(there, tmp_path):
    (tmp_path / "big.bin").write_bytes(content := bytes(range(256)) * 80_000)
    (tmp_path / "jobs.py").write_text(
        SCORING
        + """
from pathlib import Path
@program(pool="gpu")
def copy(path): Path("results/copy").write_bytes(path.read_bytes()[::-1])
def size(request):
    return ItemResult(metrics={"right": request.candidate.artifacts["results/copy"].stat().st_size})
files = Dataset("files", [Item("a", Path("big.bin"))])
benchmark = Benchmark(name="files", dataset=files, evaluator=size, reducer=reduce)
"""
    )
    result = there("run", "jobs.py:benchmark", "--candidate=jobs.py:copy")
    assert result["summary"]["metrics"] == {"rate": len(content)}
    there("benchmark", "evidence", result["evaluation"], "--export=out")
    assert (tmp_path / "out/a/0/candidate/results/copy").read_bytes() == content[::-1]


def test_what_a_worker_lacks_is_never_a_score(there, tmp_path):
    source = """
def needy(x):
    import not_installed
def roundabout(x): raise ImportError("Missing optional dependency")
def keyed(x): __import__("os").environ["NOT_SET"]
def shelling(x): __import__("subprocess").run(["not-installed"])
def loading(x): open("/not-mounted/checkpoint")
"""
    refusal = there(*running(tmp_path, "needy", source), json=False, status=2).stderr
    assert "cpu-1 lacks the package not_installed" in refusal
    assert "needy" not in there("benchmark", "list", json=False).stdout
    for name in "roundabout", "shelling":
        refusal = there(*running(tmp_path, name, source), json=False, status=2).stderr
        assert "Install it there" in refusal
    refusal = there(*running(tmp_path, "keyed", source), json=False, status=2).stderr
    assert "the environment variable 'NOT_SET' is not set there" in refusal
    refusal = there(*running(tmp_path, "loading", source), json=False, status=2).stderr
    assert "put that file on the workers" in refusal


def test_an_evaluation_waits_for_a_fit_worker_and_goes_on_without_its_client(team, there, tmp_path):
    source = """
@program(pool='rare')
def rare(x):
    import rare_package
    return rare_package.double(x)
"""
    evaluation = there(*running(tmp_path, "rare", source), "--detach")["evaluation"]
    wait_until(lambda: team.progress(evaluation)["waiting"])
    assert (
        "The pool rare has no workers"
        in there("benchmark", "status", evaluation, json=False).stdout
    )
    (tmp_path / "jobs.py").unlink()
    (package := tmp_path / "rare_package.py").write_text(
        f"import os, time\ndef double(x): os.remove({str(package)!r}); time.sleep(600)"
    )
    flags = "--pool=rare", "--slots=1", f"--port={own_port()}"
    worker = team.worker("rare-1", *flags, PYTHONPATH=str(tmp_path))
    wait_until(lambda: not package.exists(), 60)
    worker.node().kill()  # it comes back at the same address
    lacking = "rare-1 lacks the package rare_package"
    wait_until(lambda: lacking in (team.progress(evaluation)["waiting"] or ""), 60)
    (whole := tmp_path / "whole").write_text("def double(x): return 2 * x")
    whole.rename(package)  # or the worker might import it while it is empty
    assert there("benchmark", "resume", evaluation)["summary"]["metrics"] == {"rate": 1}
    worker.kill()


def test_evaluations_wait_their_turn_and_those_of_an_empty_pool_hold_up_no_other(
    team, there, tmp_path
):
    source = f"""
import os, time
def gated(x):
    while not os.path.exists("{tmp_path}/gate"):
        time.sleep(0.02)
    return 2 * x
"""
    first = there(*running(tmp_path, "gated", source), "--detach")["evaluation"]
    plan = team.http.get("/api/evaluations", params={"evaluation": first}).json()[0][2]

    def submit(pool):
        asked = {"id": str(uuid.uuid4()), "plan": json.loads(plan)}
        asked["plan"]["candidate"]["needs"]["pool"] = pool
        return team.http.post("/api/evaluations", json=asked).raise_for_status().json()["id"]

    def waits_for(cause, evaluation):
        return wait_until(lambda: cause in (team.progress(evaluation)["waiting"] or ""))

    def started():
        return {each["evaluation"] for each in team.server.events(event="evaluation started")}

    with ThreadPoolExecutor(50) as clients:
        stranded = list(clients.map(submit, ["nowhere"] * 50))
    second, dropped, third = map(submit, ["cpu"] * 3)
    assert all(waits_for("The pool nowhere has no workers", each) for each in stranded)
    assert all(waits_for("at most 2 evaluations at once", each) for each in (dropped, third))
    wait_until(lambda: started() >= {first, second})
    assert started().isdisjoint([dropped, third])
    team.http.post("/api/evaluations/cancel", json={"evaluation": dropped}).raise_for_status()
    (tmp_path / "gate").touch()
    ours = first, second, dropped, third
    wait_until(lambda: all(team.progress(each)["state"] != "running" for each in ours), 120)
    ends = [(each["state"], each["finished"], each["waiting"]) for each in map(team.progress, ours)]
    whole = "complete", 40, None
    assert ends == [whole, whole, ("cancelled", 0, None), whole]
    assert started().isdisjoint(stranded)


def test_cancelling_stops_a_stuck_program_on_its_worker(team, there, tmp_path):
    source = f"""
import os
def stuck(x):
    open(f"{tmp_path}/{{os.getpid()}}.pid", "w").close()
    sum(range(10**13))
"""
    evaluation = there(*running(tmp_path, "stuck", source), "--detach")["evaluation"]
    pid = wait_until(lambda: list(tmp_path.glob("*.pid")), 60)[0].stem
    (stuck,) = (each for each in team.cpu.node().children() if each.pid == int(pid))
    assert there("benchmark", "cancel", evaluation)["state"] == "cancelled"
    wait_until(lambda: not still_running([stuck]))


def test_code_gets_the_same_verdicts_in_the_same_sandbox(team, there, tmp_path):
    write_rows(tmp_path / "tasks.jsonl", [task("Same/0"), task("Same/1")])
    bodies = [
        "return 2 * x",
        "return 2 * x + (x == 5)",
        "while True: pass",
        f"return 2 * x + 0 * len(open({str(team.folder / 'cpu-1.json')!r}).read())",
        "import socket; socket.socket(); return 2 * x",
    ]
    write_rows(
        tmp_path / "s.jsonl", [{"task_id": "Same/0", "solution": program(b)} for b in bodies]
    )
    judge = "code", "evaluate", "--dataset=tasks.jsonl", "--samples=s.jsonl", "--min-time-limit=0.2"
    verdicts = []
    for result in steelyard_json(*judge, cwd=tmp_path), there(*judge), there(*judge):
        samples = json.loads((tmp_path / "s_eval_results.json").read_text())["eval"]["Same/0"]
        verdicts.append(([(s["base_status"], s["plus_status"]) for s in samples], result["judged"]))
    expected = [
        ("pass", "pass"),
        ("pass", "fail"),
        ("timeout", "timeout"),
        ("fail", "fail"),
        ("fail", "fail"),
    ]
    assert verdicts == [(expected, 5), (expected, 5), (expected, 0)]

    # Expected outputs hold the reference's times, so any that were worked out again would differ.
    cache = team.cpu.folder / "worker/cache"
    entry = FileCache(cache).require
    worked_out = {
        path: path.read_bytes() for path in cache.glob("??/*") if b"Same/0" in entry(path.name)
    }
    for path in worked_out:
        path.unlink()
    write_rows(tmp_path / "s.jsonl", [{"task_id": "Same/0", "solution": program("return x * 2")}])
    assert there(*judge)["pass_at_k"]["plus"] == {"pass@1": 1}
    assert len(worked_out) == 2
    assert {path: path.read_bytes() for path in worked_out} == worked_out


def test_a_stopped_run_passes_on_no_verdict_from_before_a_package_was_installed(
    team, there, tmp_path
):
    write_rows(tmp_path / "tasks.jsonl", [task("Late/0")])
    needy = program("return __import__('late_package').double(x)")
    write_rows(tmp_path / "s.jsonl", [{"task_id": "Late/0", "solution": needy}])
    judge = "code", "evaluate", "--dataset=tasks.jsonl", "--samples=s.jsonl"
    assert there(*judge)["pass_at_k"]["plus"] == {"pass@1": 0}
    with Database(Home(team.server.folder)) as database, database.writing() as connection:
        (stored,) = evaluations.newest(connection, 1)
        evaluations.set_columns(connection, stored.key, state="cancelled")
    stopped = stored.evaluation.id
    (package := team.folder / "site-packages/late_package.py").write_text("double = (2).__mul__")
    resume = partial(team.http.post, "/api/evaluations/resume", json={"evaluation": stopped})
    assert "began on workers with another" in resume().text
    assert there(*judge)["pass_at_k"]["plus"] == {"pass@1": 1}
    package.unlink()
    assert resume().json()["state"] == "running"


def test_a_model_is_asked_from_the_client_and_its_key_stays_there(team, there, tmp_path):
    write_rows(tmp_path / "tasks.jsonl", [task(f"M/{n}") for n in range(3)])
    with Provider(lambda seen: Reply(text=f"```python\n{program('return x + x')}```")) as provider:
        model = (
            "--model=m",
            "--backend=openai",
            f"--base-url={provider.url_for('openai')}",
            "--greedy",
        )
        result = there(
            "code", "evaluate", "--dataset=tasks.jsonl", *model, OPENAI_API_KEY="sk-private"
        )
    assert result["pass_at_k"]["plus"] == {"pass@1": 1}
    holds_it = []
    for folder, _, names in os.walk(team.folder):
        for path in filter(Path.is_file, (Path(folder, name) for name in names)):
            with suppress(FileNotFoundError):  # such as the lock of the evaluation
                holds_it.append(b"sk-private" in path.read_bytes())
    assert set(holds_it) == {False}


@needs_valgrind
def test_efficiency_gets_the_same_scores(there, tmp_path):
    write_rows(tmp_path / "tasks.jsonl", [twice_task("T/0")])
    write_rows(
        tmp_path / "heavy.jsonl",
        [heavy_row("T/0", (QUADRATIC, LINEAR), (30, 100), list(range(400)))],
    )
    write_rows(
        tmp_path / "s.jsonl", [{"task_id": "T/0", "solution": s} for s in (LINEAR, QUADRATIC)]
    )
    files = "--dataset=heavy.jsonl", "--tasks=tasks.jsonl", "--samples=s.jsonl"
    perf = "code", "perf", *files, "--meter=cachegrind", "--min-correct=2"
    scores = [
        each["summary"]["metrics"] for each in (steelyard_json(*perf, cwd=tmp_path), there(*perf))
    ]
    assert scores == [{"dps": 65, "dps_norm": 75, "pass@1": 100}] * 2


def test_programs_are_built_and_timed_on_one_worker(team, there, tmp_path):
    suite = write_suite(tmp_path / "suite")
    write_benchmark(suite, "a", {"right": ECHO, "wrong": "echo size 1", "broken": "BROKEN"})
    (suite / ".env").write_text("private")
    command = "programs", "run", f"--suite={suite}", "--mode=quick"
    remote, local = there(*command, status=1), steelyard_json(*command, status=1)
    statuses = [
        {n: p.get("status", "ok") for n, p in each["benchmarks"]["a"]["programs"].items()}
        for each in (local, remote)
    ]
    assert (
        statuses
        == [
            {"reference": "ok", "copy-right": "ok", "copy-wrong": "failed", "copy-broken": "failed"}
        ]
        * 2
    )
    (sent,) = (team.cpu.folder / "worker/cache/folders").glob("*/suite")
    assert ((sent / "builds.log").exists(), (sent / ".env").exists()) == (True, False)


@needs("node")
def test_pairs_get_the_same_verdicts_and_scores(there, tmp_path):
    questions = [{"question": "What does f return?", "answer": 0}]
    rows = []
    for n in range(2):
        (tmp_path / f"{n}.py").write_text("def f(x):\n    return 0\n")
        (tmp_path / f"{n}.js").write_text(f"function f(x) {{\n  return {n};\n}}\n")
        files = {"pythonFile": f"{n}.py", "javascriptFile": f"{n}.js"}
        calls = [{"function": "f", "inputs": [[1]]}]
        rows.append({"name": f"p{n}", **files, "questions": questions, "calls": calls})
    (tmp_path / "manifest.json").write_text(json.dumps({"benchmarks": rows}))

    def reply(seen):
        return Reply(
            text="```python\ndef f(): pass\n```" if "Write it" in seen.prompt else "Answer: 0"
        )

    def findings(run):
        with Provider(reply) as provider:
            model = "--model=m", f"--base-url={provider.url_for('openai')}"
            static = run("pairs", "run", ".", "--check", "--compile")
            asked = run("pairs", "questions", ".", *model, OPENAI_API_KEY="key")
            written = run("pairs", "tasks", f"--task={first_task}", *model, OPENAI_API_KEY="key")
        return static["programs"], [
            each["models"][0]["summary"]["metrics"] for each in (asked, written)
        ]

    first_task = open_manifest(None, "completion").tasks[0].id
    local = findings(lambda *words, **options: steelyard_json(*words, cwd=tmp_path, **options))
    assert [each["verdict"] for each in local[0]] == ["equivalent", "different"]
    assert findings(there) == local
