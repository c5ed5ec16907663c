import json
import re
import sys
from math import prod

import msgspec
import pytest
from msgspec.structs import replace
from support.commands import steelyard, steelyard_json
from tokenizers import Tokenizer, models, pre_tokenizers

from steelyard.suites.pairs.static.factors import METRICS
from steelyard.suites.pairs.static.gate import compare_results
from steelyard.suites.pairs.static.results import Results

needs_sandbox = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


def write_corpus(folder, count=5):
    rows = []
    for n in range(count):
        terms = " + ".join(f"{k + 2} * x" for k in range(n + 1))
        (folder / f"{n}.py").write_text(f"def f(x):\n    return {terms}\n")
        (folder / f"{n}.js").write_text(f"function f(x) {{\n  return {terms};\n}}\n")
        files = {"pythonFile": f"{n}.py", "javascriptFile": f"{n}.js"}
        about = {
            "category": "Odd" if n % 2 else "Even",
            "calls": [{"function": "f", "inputs": [[3]]}],
        }
        rows.append({"name": f"sum{n}", **about, **files})
    (folder / "manifest.json").write_text(json.dumps({"benchmarks": rows}))
    return folder


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path)


def run(*arguments, **options):
    return steelyard_json("pairs", "run", *arguments, **options)


def test_swapping_inverts_the_ratios_and_repeats_narrow_nothing(corpus):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.enable_truncation(2)
    tokenizer.save(str(corpus / "tokenizer.json"))
    once = run(corpus, "--tokenizer", corpus, "--statistical", "--output", corpus / "page.md")
    assert re.search(
        r"\| TokenEconomics .*\| (small|medium|large) ", (corpus / "page.md").read_text()
    )
    swapped = run(corpus, "--tokenizer", corpus, "--languages", "js,py", "--runs", 4)
    assert once["programs"][0]["scores"]["ModelTokens"] == [6, 8]
    assert once["claims"] == {}
    headline = prod(each["ratio"] for each in once["metrics"].values()) ** (1 / 8)
    assert once["overall"]["ratio"] == pytest.approx(headline)
    for group, name in (
        ("even_handed", "CompressedSize"),
        ("even_handed", "ModelTokens"),
        ("metrics", "TokenEconomics"),
    ):
        ours, theirs = once[group][name], swapped[group][name]
        assert ours["ratio"] == pytest.approx(1 / theirs["ratio"])
        assert ours["ratio"] > 1
        assert ours["interval"] == pytest.approx([1 / end for end in theirs["interval"][::-1]])
        assert (ours["p_holm"], ours["pairs"]) == pytest.approx((theirs["p_holm"], 5))
    dead = {(each["language"], each["detector"]) for each in once["dead_detectors"]}
    assert ("python", "node raise_statement") in dead
    assert ("python", "node return_statement") not in dead


def test_bad_files_are_reported_and_make_no_tie(corpus):
    (corpus / "0.js").write_text("function f( {")
    (corpus / "1.py").unlink()
    (corpus / "2.js").write_text("f(" * 20_000 + ")" * 20_000)
    page = corpus / "page.html"
    found = run(corpus, "--output", page, status=2)
    problems = [(p["file"], p["kind"]) for each in found["programs"] for p in each["problems"]]
    assert problems == [("0.js", "unparsable"), ("1.py", "unreadable"), ("2.js", "unreadable")]
    assert "limit of 1,000 levels" in found["programs"][2]["problems"][0]["reason"]
    assert found["metrics"]["Correctness"]["pairs"] == 2
    assert found["metrics"]["TokenEconomics"]["pairs"] == 3
    for command in ["check", "--filter=sum[12]"], ["coverage"]:
        said = steelyard("pairs", *command, corpus, status=2).stdout
        assert "1.py cannot be read" in said
        assert "limit of 1,000 levels" in said
    for words in "unparsable", "unreadable", "heuristic", "Every figure is descriptive":
        assert words in page.read_text()


def test_a_language_without_a_table_lacks_that_metric(corpus):
    (corpus / "languages").mkdir()
    (corpus / "languages" / "python.toml").write_text(
        '[factors.Correctness]\nscore = 0.5\nadd = [{ text = "+", each = 0.25 }]'
    )
    arguments = "--format", "website", "--statistical", "--aggregate", "Arithmetic"
    site = run(corpus, *arguments, "--category", "odd")
    assert set(site["notAvailable"]) == set(METRICS) - {"Correctness"}
    assert [each["metrics"] for each in site["programs"]] == [
        {"Correctness": r} for r in (1.5, 2.5)
    ]
    assert (site["summary"]["overallAdvantage"], site["summary"]["pythonWins"]) == (2, 1)
    assert site["statisticalAnalysis"]["categoryDetails"]["Correctness"]["mean"] == 2


def test_the_gate_fails_on_lost_equivalence_and_is_blind_to_a_gained_ratio(corpus):
    (corpus / "0.py").write_text("def f(:")
    baseline = msgspec.convert(run(corpus), Results)
    first, second, *rest = baseline.programs
    mended = replace(first, scores=first.scores | {"Correctness": (0.01, 1)})
    assert compare_results(baseline, replace(baseline, programs=[mended, second, *rest]), 0).passed
    before, *afters = (
        replace(baseline, programs=[first, replace(second, verdict=verdict), *rest])
        for verdict in ("equivalent", "different", "unchecked")
    )
    for after in afters:
        assert list(compare_results(before, after, 0.05).missing_pairs) == ["sum1"]


def test_a_faulty_pattern_in_a_profile_is_bad_input(corpus):
    (corpus / "python.toml").write_text("[syntax]\nfunctions = ['(a']")
    refused = steelyard("pairs", "run", corpus, "--profile", corpus / "python.toml", status=2)
    assert "no regular expression" in refused.stderr


def test_the_gate_fails_on_a_fall_and_on_what_is_missing(corpus):
    baseline = corpus / "baseline.json"
    assert "TokenEconomics" in steelyard("pairs", "run", corpus, "--output", baseline).stdout
    kept = baseline.read_text()
    write_corpus(corpus, 7)
    assert run(corpus, "--compare", baseline, "--threshold", 0)["gate"]["passed"]

    write_corpus(corpus, 4)
    (corpus / "0.py").write_text("def f(x):\n" + "    x = x * 1\n" * 20 + "    return 2 * x\n")
    (corpus / "1.js").write_text("function f( {")
    chosen = "--category", "token_economics", "--category", "CORRECTNESS"
    gate = run(corpus, *chosen, "--compare", baseline, "--output", baseline, status=1)["gate"]
    assert gate["changes"]["TokenEconomics"]["regressed"]
    assert not gate["changes"]["Correctness"]["regressed"]
    assert set(gate["missing_metrics"]) == set(METRICS) - {"TokenEconomics", "Correctness"}
    assert list(gate["missing_pairs"]) == ["sum1", "sum4"]
    assert baseline.read_text() == kept

    (corpus / "python.toml").write_text("[factors.Correctness]\nscore = 9")
    other_rule = "--profile", corpus / "python.toml", "--compare", baseline
    assert "other factor tables" in steelyard("pairs", "run", corpus, *other_rule, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--category", "speed"], "Give a metric"),
        (["--languages", "py,python"], "both sides would be Python"),
        (["--tokenizer", "missing.json"], "cannot be loaded"),
        (["--compare", "manifest.json"], "is no baseline"),
        (["--output", "manifest.json"], "one of the study's own files"),
        (["--filter", "sum0", "--output", "1.py"], "one of the study's own files"),
    ],
)
def test_bad_input_is_one_sentence(corpus, arguments, message):
    assert message in steelyard("pairs", "run", corpus, *arguments, status=2, cwd=corpus).stderr


@needs_sandbox
def test_claims_rest_on_equivalent_pairs_and_compiling_is_real(tmp_path, home):
    corpus = write_corpus(tmp_path, 4)
    (corpus / "2.js").write_text("function f(x) { return x; }\n")
    # It parses, and only the compiler refuses it.
    (corpus / "3.py").write_text("def f(x):\n    return x\nreturn\n")
    found = run(corpus, "--check", "--compile")
    assert [each["verdict"] for each in found["programs"][:3]] == [*["equivalent"] * 2, "different"]
    assert {each["pairs"] for each in found["claims"].values()} == {2}
    assert found["even_handed"]["Compiles"]["ratio"] == pytest.approx(3 / 4)
    assert found["programs"][3]["problems"][0]["kind"] == "uncompilable"

    (corpus / "1.js").write_text("function f(x) { return 0; }\n")
    assert {each["pairs"] for each in run(corpus)["claims"].values()} == {1}

    (corpus / "python.toml").write_text('toolchain = "nowhere"')
    lacking = steelyard(
        "pairs", "run", corpus, "--compile", "--profile", corpus / "python.toml", status=2
    )
    assert "Python cannot be run here" in lacking.stderr
