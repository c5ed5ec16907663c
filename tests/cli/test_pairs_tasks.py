"""`pairs tasks`, with a loopback server for a model."""

import json
import socket
import subprocess

import pytest
from support.commands import steelyard, steelyard_json
from support.models import SMALL_MODEL, models_environment, models_program
from support.providers import Provider, Reply
from support.tasks import needs_linux

from steelyard.suites.pairs.tasks.manifest import BUNDLED, open_manifest

pytestmark = needs_linux

RIGHT = {"python": "def double(n):\n    return 2 * n", "javascript": "const double = n => 2 * n;"}


@pytest.fixture(autouse=True)
def no_key(home, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def language_of(seen):
    return "python" if "Write it in Python." in seen.prompt else "javascript"


def fenced(seen, programs):
    return Reply(text=f"Here it is.\n```{language_of(seen)}\n{programs[language_of(seen)]}\n```")


def manifest_of(folder, ids, **fields):
    task = {
        "expectedSignature": {"functionName": "Double", "parameterTypes": ["int"]},
        "testCases": [{"input": [1], "expected": 2}, {"input": [4], "expected": 8}],
        "scoring": {"compilation": 0.4, "testCases": 0.6},
    }
    tasks = [{"id": id, "category": id[0], "prompt": f"{id}: double n.", **task} for id in ids]
    (path := folder / "own.json").write_text(json.dumps({"tasks": [t | fields for t in tasks]}))
    return path


def asking(provider, *flags):
    return "pairs", "tasks", "--model=m", f"--base-url={provider.url_for('openai')}", *flags


def of_each(model, field):
    return {
        id: [runs[0][field] for runs in languages.values()]
        for id, languages in model["results"].items()
    }


@pytest.mark.parametrize(("suite", "step"), [("completion", 9), ("safety", 1), ("effects", 4)])
def test_the_reference_solutions_get_full_marks(suite, step):
    # The tests of the bundled material run every solution on every case.
    tasks = open_manifest(None, suite).tasks[::step]

    def replay(seen):
        task = next(task for task in tasks if seen.prompt.startswith(task.prompt))
        return fenced(seen, {n: (BUNDLED / file).read_text() for n, file in task.solutions.items()})

    with Provider(replay) as provider:
        chosen = f"--task={','.join(task.id for task in tasks)}"
        result = steelyard_json(*asking(provider, f"--suite={suite}", chosen, "--parallel=3"))
    (model,) = result["models"]
    assert of_each(model, "score") == {task.id: [1, 1] for task in tasks}
    assert (model["ratio"]["value"], model["ahead"], result["not_neutral"]) == (1, None, [])
    assert {(seen.temperature, seen.max_tokens) for seen in provider.requests} == {(0, 2048)}


def test_wrong_and_broken_programs_lose_marks(tmp_path):
    programs = {
        "wrong": ("def double(n):\n    return n + 1", "const double = n => n + 1;"),
        "broken": ("def double(n:\n    return 2 * n", "const double = n => (2 * n;"),
        "other": ("def triple(n):\n    return 2 * n", "const triple = n => 2 * n;"),
        "empty": ("", ""),
        "unloadable": ("import nowhere\n" + RIGHT["python"], "nowhere();" + RIGHT["javascript"]),
        "exits": ("exit()\n" + RIGHT["python"], "process.exit();" + RIGHT["javascript"]),
    }

    def script(seen):
        return fenced(seen, dict(zip(RIGHT, programs[seen.prompt.split(":")[0]], strict=True)))

    with Provider(script) as provider:
        flags = manifest_of(tmp_path, programs), "--verbose", f"--output={tmp_path / 'out.json'}"
        text = steelyard(*asking(provider, *flags)).stdout
    (model,) = json.loads((tmp_path / "out.json").read_text())["models"]
    assert of_each(model, "score") == {id: [0, 0] for id in programs} | {"wrong": [0.7, 0.7]}
    assert "[4] returned 5; expected 8" in text


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_real_effects_are_seen(tmp_path, listener):
    host, port = address = listener.getsockname()
    steps = {
        "varies": ("import time; r = int(time.time())", "r = Math.floor(Date.now() / 1000)"),
        "state": ("calls.append(n); r = len(calls)", "r = calls.push(n)"),
        "prints": ("print(n)", "console.log(n)"),
        "logs": ("import logging; logging.warning(n)", "console.error(n)"),
        "mut": ("seen.append(n)", "seen.push(n)"),
        "fs:w": (
            "\n    try: open('log', 'w')\n    except OSError: pass",
            "try { require('fs').writeFileSync('log', '') } catch {}",
        ),
        "net": (
            f"import socket\n    try: socket.create_connection({address})\n    except: pass",
            f"require('net').connect({port}, '{host}')",
        ),
        "none": ("import decimal; r = int(decimal.Decimal(r))", "require('util').format(n)"),
    }

    def script(seen):
        python, js = steps[seen.prompt.split(": ")[0]]
        programs = {
            "python": f"calls = []\ndef double(n, seen):\n    r = n\n    {python}\n    return r",
            "javascript": "let calls = [];\n"
            f"function double(n, seen) {{ let r = n; {js}; return r }}",
        }
        return fenced(seen, programs)

    cases, signature = [{"input": [1, []]}, {"input": [4, []]}], {"functionName": "Double"}
    manifest = manifest_of(tmp_path, steps, testCases=cases, expectedSignature=signature)
    with Provider(script) as provider:
        result = steelyard_json(*asking(provider, manifest, "--suite=effects", "--parallel=8"))
    (model,) = result["models"]
    assert of_each(model, "effects") == {id: [[id]] * 2 for id in steps} | {
        "logs": [["prints"]] * 2,
        "none": [[], []],
    }
    assert of_each(model, "score") == {id: [0.5, 0.5] for id in steps} | {"none": [1, 1]}
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_two_models_are_compared_and_ranked(tmp_path):
    manifest = manifest_of(tmp_path, ["a1", "a2", "a3", "a4", "b1", "b2", "b3"])
    with (
        Provider(lambda seen: fenced(seen, RIGHT)) as good,
        Provider(lambda seen: fenced(seen, RIGHT | {"javascript": ""})) as poor,
    ):
        other = f"--model=p,base-url={poor.url_for('openai')},price=1000,2000"
        result = steelyard_json(*asking(good, other, f"--manifest={manifest}"))
    first, second = result["models"]
    assert (first["ahead"], second["ahead"]) == (None, "python")
    assert second["categories"]["a"]["difference"]["value"] == 1
    assert second["ratio"]["value"] is None
    assert second["generation"]["cost_usd"] == pytest.approx(14 * 0.02)
    assert [each["share"] for each in result["agreement"]] == [1, 0]
    metrics = steelyard_json("compare", first["evaluation"], second["evaluation"])["metrics"]
    assert metrics["javascript_score"]["verdict"] == "worse"
    assert "m@1" in steelyard("rank", first["benchmark"]).stdout


def test_one_budget_holds_for_all_models_and_nothing_is_paid_for_twice(tmp_path):
    def script(seen):  # a dollar for each reply
        return Reply(text=RIGHT[language_of(seen)], usage=(10, 100))

    with Provider(script) as provider:
        flags = manifest_of(tmp_path, "a"), "--model=n", "--runs=2"
        flags += "--price=0,1e4", "--max-new-tokens=100"
        assert steelyard_json(*asking(provider, *flags, "--estimate"))["most_cost_usd"] == 8
        stopped = steelyard(*asking(provider, *flags), status=3)
        assert "The budget of $5.00 is reached" in stopped.stderr
        assert (stopped.stdout, len(provider.requests)) == ("", 5)
        result = steelyard_json(*asking(provider, *flags, "--budget=8"))
    assert [seen.n for seen in provider.requests] == [1] * 8
    assert result["models"][1]["languages"]["python"]["consistency"]["share"] == 1
    assert [model["summary"]["metrics"]["score"] for model in result["models"]] == [1, 1]


def test_a_bad_key_gives_no_score(tmp_path):
    with Provider(lambda seen: Reply(status=401, message="Incorrect API key")) as provider:
        flags = "--limit=2", f"--output={tmp_path / 'out.json'}", "--json"
        done = steelyard(*asking(provider, *flags), status=3)
    assert "Incorrect API key" in done.stderr
    assert (done.stdout, (tmp_path / "out.json").exists()) == ("", False)


def test_what_cannot_be_scored_is_refused_before_asking(tmp_path):
    manifest = manifest_of(tmp_path, "a", prompt=None, prompts={"calor": "A.", "csharp": "B."})
    with Provider() as provider:
        assert "not neutral" in steelyard(*asking(provider, manifest), status=2).stderr
        lacking = steelyard(*asking(provider, manifest, "--languages=calor,csharp"), status=2)
    assert "Calor cannot be run here" in lacking.stderr
    assert provider.requests == []


# In one process, as importing torch takes longer than all the rest.
COMMANDS = """
import json, sys
from steelyard.cli import main
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as end:
        assert not end.code
"""


def test_a_real_model_writes_a_task_and_answers_a_question_in_two_languages(tmp_path):
    prompt = "Write a function that returns the number n multiplied by 2."
    (tmp_path / "0.py").write_text("def f():\n    return 0\n")
    (tmp_path / "0.js").write_text("function f() {\n  return 0;\n}\n")
    # Nothing in the prompt gives this answer away, so a right one would be the grader's mistake.
    asked = [{"question": "What does f return?", "answer": 7919}]
    pair = {"name": "p0", "pythonFile": "0.py", "javascriptFile": "0.js", "questions": asked}
    (tmp_path / "manifest.json").write_text(json.dumps({"benchmarks": [pair]}))
    flags = f"--model={SMALL_MODEL}", "--backend=hf", "--dtype=float32", "--json"
    tasks = "tasks", str(manifest_of(tmp_path, "a", prompt=prompt)), "--max-new-tokens=40"
    questions = "questions", str(tmp_path), "--max-new-tokens=16"
    commands = [["pairs", *each, *flags] for each in (tasks, questions)]
    done = subprocess.run(
        [models_program("python"), "-P", "-c", COMMANDS, json.dumps(commands)],
        capture_output=True,
        text=True,
        env=models_environment(),
        stdin=subprocess.DEVNULL,
        timeout=600,
    )
    assert (done.returncode, done.stdout.count("\n")) == (0, 2), done.stderr
    [writer], [reader] = (json.loads(line)["models"] for line in done.stdout.splitlines())
    assert writer["languages"]["python"]["score"] == 1
    assert 0 < writer["languages"]["javascript"]["output_tokens"] <= 40
    assert not reader["generation"]["tokens_estimated"]
    for totals in reader["summary"]["annotations"]["totals"].values():
        assert (totals["replies"], totals["right"]) == (1, 0)
        assert 60 < totals["input_tokens"] < 160
        assert 0 < totals["output_tokens"] <= 16
