"""Manifests, programs and profiles as people save them, and past their limits."""

import gc
import json
import time

import pytest

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.pairs.corpus import Calls, open_corpus, read_side
from steelyard.suites.pairs.equivalence.outline import Outline
from steelyard.suites.pairs.equivalence.subjects import Given, choose
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.static.factors import METRICS, Tables
from steelyard.suites.pairs.static.scoring import Scorer
from steelyard.suites.pairs.tasks.study import read_guides


def known():
    return Languages(Home())


def scores(language, text):
    scorer = Scorer(Tables(known().get(language)), text)
    return scorer.scores(list(METRICS), scorer)


def corpus_with(folder, **fields):
    row = {"name": "a", "Python_File": "a.py", "js-file": " a.js", **fields}
    (folder / "manifest.json").write_text(json.dumps({"Benchmarks": [row]}))
    return open_corpus(folder, Home())


def test_inner_keys_are_read_in_any_case_and_a_misspelt_one_is_refused(tmp_path):
    asked = [{"Question": "?", "Answer": 1, "Accept": ["uno"], "category": None}]
    [pair] = corpus_with(
        tmp_path, Calls=[{"function": "f", "Inputs": [[1]]}], questions=asked
    ).pairs
    assert (pair.calls, pair.questions[0].accept) == ([Calls("f", [[1]])], ["uno"])
    assert [side.file for side in pair.sides] == ["a.py", "a.js"]
    with pytest.raises(InputError, match=r"calls\[0\].input` is unknown. Name it `inputs`"):
        corpus_with(tmp_path, calls=[{"function": "f", "input": [[1]]}])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_program_from_windows_is_the_same_program(tmp_path, encoding):
    text = "§M{m1:A}\n\t§F{f1:B:pub} () -> i32\n"
    (tmp_path / "a.calr").write_text(text, encoding, newline="\r\n")
    assert read_side(tmp_path, "a.calr").text == text


def test_how_lines_and_files_end_changes_no_score_of_the_even_tables():
    text = "/// Twice.\nfn f(n: i32) -> i32 {\n    2 * n\n}\n"
    for saved in text.rstrip(), text + "\n  \n", text.replace("\n", " \n"):
        assert scores("rust", saved) == scores("rust", text)


@pytest.mark.parametrize(
    ("language", "start", "line", "end"),
    [
        ("javascript", "", "function f{n}(x) {{ return x; }}\n", ""),
        ("javascript", "function f(x) {", "if (x) {{ " * 100 + "f(x);" * 20 + "}}" * 100, "}"),
        ("calor", "§M{m1:A}\n", "§B{{x}} §IF{{i}} (> x 2) " * 20, ""),
    ],
    ids=["many functions", "deep blocks", "one line"],
)
def test_time_grows_as_a_program_does(language, start, line, end, request):
    gc.disable()  # one collection of what earlier tests left takes longer than all of this
    request.addfinalizer(gc.enable)

    def seconds(characters):
        text = start + "".join(line.format(n=n) for n in range(characters // len(line))) + end
        began = time.process_time()
        scores(language, text)
        sides = [Outline(known().get(language), text)] * 2
        choose(sides, Given([], []))
        assert sides[0].error is None
        return time.process_time() - began

    assert seconds(40_000) < 25 * max(seconds(4_000), 0.01)


def test_a_profile_is_read_as_typed_and_its_factors_have_a_limit(tmp_path):
    def own(levels):
        chain = (f'f{n} = {{ use = ["f{n + 1}", "f{n + 1}"] }}' for n in range(levels))
        lines = 'aliases = ["Mi"]', 'extensions = ["mine"]', "[factors]", 'Correctness.use = "f0"'
        text = "\n".join([*lines, "[factors.named]", *chain, f"f{levels} = {{}}"])
        (tmp_path / "own.toml").write_text(text)
        return Languages(Home(), named=[tmp_path / "own.toml"])

    assert own(30).for_file(tmp_path / "a.MINE") == own(30).get("mi")
    assert len(Tables(own(30).get("own")).factors_of("Correctness")) == 32
    with pytest.raises(InputError, match="limit of 32 levels"):
        Tables(own(2000).get("own"))


def test_a_guide_is_read_and_an_empty_one_is_refused(tmp_path):
    (guide := tmp_path / "guide.md").write_text("Use §.\nOnly.\n", "utf-8-sig", newline="\r\n")
    languages = [known().get("python")]
    assert read_guides(known(), [f"py={guide}"], languages) == {"python": "Use §.\nOnly."}
    guide.write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        read_guides(known(), [f"py={guide}"], languages)


def test_a_key_names_a_language_with_a_hyphen(tmp_path):
    (profile := tmp_path / "objective-c.toml").write_text('title = "Objective-C"')
    row = {"name": "a", "objective-cFile": "a.m", "pythonFile": "a.py"}
    (tmp_path / "manifest.json").write_text(json.dumps({"benchmarks": [row]}))
    assert open_corpus(tmp_path, Home(), (), [profile]).languages[0].name == "objective-c"
