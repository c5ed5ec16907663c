import itertools
import json
import re

import pytest
from support.commands import steelyard, steelyard_json
from support.providers import Provider, Reply

from steelyard.store.home import Home
from steelyard.suites.pairs.corpus import open_corpus
from steelyard.suites.pairs.questions.prompts import prompt_for


@pytest.fixture(autouse=True)
def _own_store(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")


def corpus_in(folder, pairs=8, questions=None):
    """Pair N returns N, and its one question asks for that."""
    rows = []
    for n in range(pairs):
        (folder / f"{n}.py").write_text(f"def f():\n    return {n}\n")
        (folder / f"{n}.js").write_text(f"function f() {{\n  return {n};\n}}\n")
        asked = [{"question": "What does f return?", "answer": n}]
        files = {"pythonFile": f"{n}.py", "javascriptFile": f"{n}.js"}
        rows.append(
            {"name": f"p{n}", **files, "questions": asked if questions is None else questions}
        )
    (folder / "manifest.json").write_text(json.dumps({"benchmarks": rows}))
    return folder


def truthful(seen):
    return Reply(text=f"Answer: {re.search(r'return ([0-9]+)', seen.prompt)[1]}")


def knows_only_python(seen):
    return truthful(seen) if "def " in seen.prompt else Reply(text="Answer: -1", usage=(20, 7))


def served(provider, *models):
    return [f"--base-url={provider.url_for('openai')}", *(f"--model={m}" for m in models or "m")]


def findings(model):
    return model["summary"]["annotations"]


def test_true_answers_score_full_marks_on_the_bundled_corpus():
    pairs = open_corpus(None, Home()).pairs
    truths = {
        prompt_for(side.text, question.question).text: question.answer
        for pair in pairs
        for side in pair.sides
        for question in pair.questions
    }
    with Provider(lambda seen: Reply(text=f"Hm.\nAnswer: {truths[seen.prompt]}")) as provider:
        result = steelyard_json("pairs", "questions", *served(provider))
    [model] = result["models"]
    assert len(provider.requests) == 2 * result["questions"] == len(truths)
    metrics = {"accuracy_python": 1, "accuracy_javascript": 1, "difference": 0}
    assert model["summary"]["metrics"] == metrics
    assert (model["verdict"], model["consistency"]) == ("inconclusive", None)
    low, high = findings(model)["overall"]["difference_interval"]
    assert low < 0 < high
    kinds = {"behaviour", "effects", "purpose", "semantics", "structure"}
    assert set(findings(model)["categories"]) == kinds


def test_a_gap_is_claimed_on_equivalent_pairs_only_and_runs_do_not_narrow_it(tmp_path):
    with Provider(knows_only_python) as provider:
        command = ["pairs", "questions", corpus_in(tmp_path), *served(provider)]
        (tmp_path / "0.js").write_text("function g() {}")
        [once] = steelyard_json(*command)["models"]
        [swapped] = steelyard_json(*command, "--languages=js,py", "--runs=3", "--check")["models"]
    assert (once["verdict"], once["on_equivalent_pairs"]) == ("inconclusive", None)
    assert (swapped["verdict"], swapped["on_equivalent_pairs"]["pairs"]) == ("python", 7)
    ours, theirs = findings(once)["overall"], findings(swapped)["overall"]
    assert (ours["difference"], theirs["difference"], theirs["questions"]) == (1, -1, 8)
    low, high = ours["difference_interval"]
    assert theirs["difference_interval"] == pytest.approx([-high, -low])
    assert ours["intervals"] == theirs["intervals"]
    totals = findings(swapped)["totals"]
    assert [totals[name]["input_tokens"] for name in ("python", "javascript")] == [240, 480]
    assert [totals[name]["output_tokens"] for name in ("python", "javascript")] == [120, 168]


def test_runs_and_models_agree_by_their_answers_and_silence_agrees_with_nothing(tmp_path):
    guesses = itertools.count(100)

    def script(seen):
        if seen.model == "steady":
            return knows_only_python(seen)
        if seen.model == "mute":
            return Reply(text="I cannot\nsay.")
        return truthful(seen) if "def " in seen.prompt else Reply(text=f"Answer: {next(guesses)}")

    with Provider(script) as provider:
        flags = [*served(provider, "steady", "guessing", "mute"), "--runs=2", "--json"]
        done = steelyard("pairs", "questions", corpus_in(tmp_path, 3), *flags)

    def shares(by_language):
        return [by_language[name]["share"] for name in ("python", "javascript")]

    result = json.loads(done.stdout)
    assert [shares(model["consistency"]) for model in result["models"]] == [[1, 1], [1, 0], [0, 0]]
    assert [shares(each["languages"]) for each in result["agreement"]] == [[1, 0], [0, 0], [0, 0]]
    assert len({model["evaluation"] for model in result["models"]}) == 3
    assert "mute: 6 of 6 replies about Python gave no final answer" in done.stderr


def test_prose_is_marked_as_a_heuristic_and_decides_no_verdict(tmp_path):
    prose = {"question": "Why?", "answer": "It always returns one constant"}
    corpus_in(tmp_path, questions=[prose, {"question": "Any loops?", "answer": "no"}])

    def script(seen):
        if "Why?" not in seen.prompt:
            return Reply(text="No.")
        return Reply(text="Always returns a constant" if "def " in seen.prompt else "\x1b[2J")

    with Provider(script) as provider:
        flags = *served(provider), "--verbose", f"--output={tmp_path / 'out.json'}"
        text = steelyard("pairs", "questions", tmp_path, *flags).stdout
    [model] = json.loads((tmp_path / "out.json").read_text())["models"]
    assert model["summary"]["metrics"] == {
        "accuracy_python": 1,
        "accuracy_javascript": 1,
        "difference": 0,
        "prose_overlap_python": 1,
        "prose_overlap_javascript": 0,
    }
    assert re.search(r"all questions +16 +1\.000 .* 0\.500 .* \+0\.500 .* heuristic", text)
    assert re.search(r"without prose +8 .* \+0\.000 ", text)
    assert "Every figure is descriptive" in text
    assert "The truth is prose for 8 questions." in text
    assert "8 of the wrong replies about JavaScript had no `Answer:` line" in text
    assert r"wrong: \x1b[2J" in text


def test_an_estimate_sends_nothing_and_replies_are_reused_until_refreshed(tmp_path):
    with Provider(truthful) as provider:
        command = ["pairs", "questions", corpus_in(tmp_path, 2), *served(provider), "--revision=1"]
        sent = []
        for flags in ["--estimate"], [], [], ["--refresh-cache"]:
            steelyard(*command, *flags)
            sent.append(len(provider.requests))
    assert sent == [0, 4, 4, 8]


def test_a_bad_key_gives_no_score(tmp_path):
    with Provider(lambda seen: Reply(status=401, message="Wrong key.")) as provider:
        done = steelyard("pairs", "questions", corpus_in(tmp_path), *served(provider), status=3)
    assert done.stdout == ""
    assert "Traceback" not in done.stderr


def test_the_budget_is_for_all_models_together(tmp_path):
    # A reply costs $1, so each model's four replies would fit alone.
    flags = ["--price=0,200000", "--max-new-tokens=5", "--budget=6"]
    with Provider(truthful) as provider:
        command = ["pairs", "questions", corpus_in(tmp_path, 2), *served(provider, "a", "b")]
        done = steelyard(*command, *flags, status=3)
    assert 4 <= len(provider.requests) <= 6
    assert done.stdout == ""


def test_a_corpus_that_cannot_be_asked_about_is_bad_input(tmp_path):
    command = ["pairs", "questions", tmp_path, "--model=m", "--base-url=http://127.0.0.1:9"]
    corpus_in(tmp_path, questions=[])
    assert "has a question" in steelyard(*command, status=2).stderr
    (corpus_in(tmp_path) / "3.js").unlink()
    assert "p3 has questions, but lacks a side" in steelyard(*command, status=2).stderr
