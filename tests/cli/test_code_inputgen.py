import json

import pytest
from support.commands import steelyard, steelyard_json, write_rows
from support.providers import Provider, Reply
from support.tasks import needs_linux, program, task

from steelyard.store.rows import read_rows
from steelyard.suites.code.library import Judge

pytestmark = needs_linux
INPUTGEN = ("code", "inputgen", "--dataset", "tasks.jsonl")
ABSOLUTE = task("T/abs", "return abs(x)", contract="assert x != 0", owner="us")
WRONG = [program("return x"), program("return abs(x) % 50")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "tasks.jsonl", [ABSOLUTE])
    return tmp_path


def plus_of(path):
    return {row.get("task_id"): [x for (x,) in row.get("plus_input")] for row in read_rows(path)}


def test_new_tests_are_valid_and_catch_what_the_old_ones_miss(folder):
    counting = "f.calls = getattr(f, 'calls', 0) + 1\nreturn f.calls"
    tasks = [
        ABSOLUTE,
        task("T/slow", "while x < 0: pass\nreturn object() if x == 7 else 1 // x"),
        task("T/varies", counting),
        task("Mbpp/2", "return x + (1,)", base=([1, 2],), plus=(), contract="assert x[:0] == ()"),
    ]
    write_rows(folder / "tasks.jsonl", tasks)
    report = steelyard_json(*INPUTGEN, "--mut_len", 100)
    plus = plus_of(output := folder / "tasks_inputgen.jsonl")
    assert plus["T/abs"][:3] == [3, 4, 5]
    assert len({1, 2, *plus["T/abs"]}) == 105
    assert 0 not in plus["T/abs"]
    assert all(x > 0 and x != 7 for x in plus["T/slow"])
    assert len(plus["T/varies"]) <= 4
    assert len(plus["Mbpp/2"]) == 100
    assert report["without_contract"] == ["T/slow", "T/varies"]
    assert json.loads(output.read_text().splitlines()[0])["owner"] == "us"
    with Judge(output, workers=1) as judge:
        assert [judge.judge("T/abs", source).passed for source in WRONG] == [False, False]
        assert judge.judge("T/abs", program("return max(x, -x)")).passed
        assert judge.judge("Mbpp/2", program("return (*x, 1)")).passed


def test_the_seed_decides_the_tests_and_base_only_ignores_the_plus_tests(folder):
    def grown(name, *flags):
        steelyard(*INPUTGEN, "--mut-len", 30, "--base-only", "--output", name, *flags)
        return plus_of(folder / name)["T/abs"]

    first = grown("a.jsonl")
    write_rows(folder / "tasks.jsonl", [{**ABSOLUTE, "plus_input": [[777_777]]}])
    assert grown("b.jsonl.gz", "--parallel", 1) == first != grown("c.jsonl", "--seed", 1)


def test_no_new_test_follows_the_order_of_a_set(folder):
    bodies = {
        "T/list": "return list(set(x))",
        "T/sorted": "return sorted(set(x))",
        "T/dict": "return {each: x.count(each) for each in set(x)}",
    }
    tasks = [task(name, body, base=([1, 1], [2]), plus=()) for name, body in bodies.items()]
    write_rows(folder / "tasks.jsonl", tasks)
    out = " ".join(steelyard(*INPUTGEN, "--mut-len", 40).stdout.split())
    plus = plus_of(folder / "tasks_inputgen.jsonl")
    assert max(len(set(x)) for x in plus["T/list"]) == 1
    assert len(plus["T/sorted"]) == len(plus["T/dict"]) == 40
    assert "follows the order of a set for 1 task" in out


def test_plus_inputs_are_mutated_on_request(folder):
    write_rows(folder / "tasks.jsonl", [task("T/1", plus=[777_777])])
    steelyard(*INPUTGEN, "--mut-len", 50, "--mutate-plus")
    assert any(0 < abs(x - 777_777) < 11 for x in plus_of(folder / "tasks_inputgen.jsonl")["T/1"])


def test_a_reduced_suite_keeps_what_catches_a_sample_or_takes_a_branch(folder):
    body = "if x == 9:\n    return 9\nreturn abs(x)"
    tasks = [task("T/abs", body, plus=(3, -1, 60, -70, 9, 4)), task("T/unsampled")]
    write_rows(folder / "tasks.jsonl", tasks)
    sources = [*WRONG, WRONG[0], program("return abs(x)"), program("return 0")]
    write_rows(folder / "s.jsonl", [{"task_id": "T/abs", "solution": s} for s in sources])
    report = steelyard_json(*INPUTGEN, "--mut-len", 0, "--reduce", "--samples", "s.jsonl")
    assert plus_of(folder / "tasks_inputgen.jsonl") == {"T/abs": [-70, 9], "T/unsampled": [3, 4, 5]}
    assert report["tasks"]["T/abs"]["reduction"] == {"caught": 3, "verified": True}


def test_the_suite_stays_whole_if_a_sample_fails_only_after_many_tests(folder):
    tiring = program("seen.append(x)\nreturn abs(x) if len(seen) < 3 else 0", "seen = []")
    write_rows(folder / "s.jsonl", [{"task_id": "T/abs", "solution": tiring}])
    report = steelyard_json(*INPUTGEN, "--mut-len", 0, "--reduce", "--samples", "s.jsonl")
    assert plus_of(folder / "tasks_inputgen.jsonl") == {"T/abs": [3, 4, 5]}
    assert report["tasks"]["T/abs"]["reduction"] == {"caught": 1, "verified": False}


def test_a_models_seeds_are_checked_like_any_input(folder):
    with Provider(lambda _: Reply(text="f(-123456)\nf(0)\nf('a')\nf(1)\nf(9)")) as server:
        flags = [*INPUTGEN, "--model", "m", "--base-url", server.url_for("openai")]
        assert steelyard_json(*flags, "--estimate")["estimate"]["requests"] == 1
        assert not server.requests
        steelyard(*flags, "--chatgpt_len", 4, "--mut-len", 0)
    assert plus_of(folder / "tasks_inputgen.jsonl") == {"T/abs": [3, 4, 5, -123456]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--output", "tasks.jsonl"], "would overwrite"), (["--reduce"], "go together")],
)
def test_bad_usage_is_refused(flags, message):
    assert message in steelyard(*INPUTGEN, *flags, status=2).stderr


def test_a_broken_reference_is_named_and_nothing_is_written(folder):
    write_rows(folder / "tasks.jsonl", [task("T/1", "return 1 // (x - 2)")])
    error = " ".join(steelyard(*INPUTGEN, status=2).stderr.split())
    assert "tasks.jsonl: The reference solution of T/1 failed on base_input[1]" in error
    assert not (folder / "tasks_inputgen.jsonl").exists()
