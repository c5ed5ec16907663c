import json
import shutil

import pytest
from support.commands import steelyard, steelyard_json

from steelyard.core.mutation.constants import constants_in
from steelyard.engine.venue import Venue
from steelyard.store.home import Home
from steelyard.suites.pairs.calling import Outcome
from steelyard.suites.pairs.corpus import open_corpus
from steelyard.suites.pairs.equivalence.agreement import are_alike, same_value
from steelyard.suites.pairs.equivalence.checking import verdicts_of
from steelyard.suites.pairs.equivalence.outline import Outline
from steelyard.suites.pairs.equivalence.subjects import Given, choose
from steelyard.suites.pairs.equivalence.verdicts import Rule
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.tools import ToolChoice

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is missing")


def python(body, parameters="n: int"):
    return f"def f({parameters}):\n    {body}\n"


def javascript(body):
    return f"function f(n) {{ {body} }}\n"


def calls(*inputs, function="f"):
    return {"calls": [{"function": function, "inputs": list(inputs)}]}


FIELDS = "def count(line: str):\n    return line.count(',') + 1\n"
PARSER = FIELDS + "def parse(text: str):\n    return [count(x) for x in text.split()]\n"
HELPER = "function count(line) { return line.split(',').length; }\nmodule.exports = { count };"
PAIRS = {
    "typed": (python("return n * 2"), javascript("return n + n;"), {}),
    "planted": (python("return n % 3"), javascript("return n % 3;"), calls([7], [30], [0])),
    "raises": (python("return 12 // n * 0"), javascript("return 0;"), calls([4])),
    "prints": (python("print(n > 0)"), javascript("console.log(n > 0);"), calls([1])),
    "endless": (python("return 0 if n == 0 else f(n - 1)"), javascript("return 0;"), {}),
    "huge": (python("return 3 ** min(abs(n), 40)"), javascript(
        "let p = 1; for (let i = 0; i < Math.min(Math.abs(n), 40); i++) p *= 3; return p;"
    ), {}),
    "helpers": (PARSER, HELPER, {}),
    "helpers_called": (PARSER, HELPER, calls(["a,b"], function="parse")),
    "random": ("import random\n" + python("return random.random()"), javascript("return 0.5;"), {}),
    "always_raises": (python("raise ValueError"), javascript("throw new Error();"), {}),
    "in_place": (python("n.sort()", "n: list[int]"), javascript("n.reverse();"), calls([[1, 2]])),
    "other_list": (
        python("return a.clear() if b else None", "a, b"),
        "function f(a, b) { if (a.length) b.length = 0; }", calls([[1], [2]]),
    ),
    "keys_moved": (
        python("return len(n)", "n: dict[str, int]"),
        javascript(
            "const a = n.a; if (a) { delete n.a; n.a = a; } return Object.keys(n).length;"
        ),
        calls([{"a": 1, "b": 2}]),
    ),
    "dies": (python("return exit() if n == 100 else n"), javascript("return n;"), calls([100])),
    "silent": (python("pass"), javascript(""), {}),
    "writes": (python("return open('a', 'w').write('a')"), javascript("return 1;"), {}),
    "untyped": (python("return n", "n"), javascript("return n;"), {}),
    "broken": ("def f(:", javascript("return n;"), calls([1])),
    "script": ("print(1 + 1)", "console.log(2);", {}),
    "script_differs": ("print(input())", "console.log('a');", {"stdin": ["a\n", "b\n"]}),
    "script_unfed": ("import sys; print(len(sys.stdin.read()))", "console.log(0);", {}),
    "entry_uncalled": (
        python("return n") + "def g(n: int):\n    return 1\n",
        javascript("return n;") + "function g(n) { return 2; }", calls([1]),
    ),
    "helpers_shown": (PARSER + "print(parse('a'))\n", HELPER, calls(["a,b"], function="count")),
    "tiny": (python("return 6.6e-34 * n"), javascript("return 1.6e-29 * n;"), {}),
    "reads": (
        "import os\n" + python("return n + os.path.exists('data')"), javascript("return n;"), {},
    ),
    "method": ("class A:\n " + python("return n", "self, n: int"), javascript("return n;"), {}),
    "state": (
        "t = [0]\n" + python("t[0] += n; return n") + "def total(): return t[0]\n",
        "let t = 0;\n" + javascript("t -= n; return n;") + "function total() { return t; }", {},
    ),
    "counter": (
        "t = []\n" + python("t.append(0); return len(t)", ""),
        "let t = 2;\nfunction f() { return --t; }", {},
    ),
    "constant": (python("return 1"), javascript("return 1;"), {}),
    "called": (python("print(n)") + "f(3)", javascript("console.log(n);") + "f(4);", {}),
    "set_up": (python("return n") + "f(3)", javascript("return n;") + "f(4);", {}),
    "set_up_alone": (
        "from sys import setrecursionlimit\nsetrecursionlimit(9999)\n" + python("return n"),
        javascript("return n;"), {},
    ),
    "set_up_given": (
        "def fill(): pass\nfill()\n" + python("return n"),
        "function fill() {}\nfill();\n" + javascript("return n;"), calls([1]),
    ),
    "length": (python("return len(n)", "n: str"), javascript("return n.length;"), {}),
    "halves": (
        python("return n[::-1]", "n: str"), javascript("return n.split('').reverse().join('');"), {}
    ),
    "default": (
        python("return n * k", "n: int, k: int = 2"), "function f(n, k = 3) { return n * k; }", {}
    ),
    "default_alike": (
        python("return n > k", "n: int, k: int = 2"), "function f(n, k = 2) { return n > k; }", {}
    ),
    "changes_and_raises": (
        python("assert n.pop(); return 1", "n"),
        javascript("if (!n.at(-1)) throw 1; n.pop(); return 1;"), calls([[1]], [[0]]),
    ),
    "mostly_huge": (python("return n * 10 ** 20"), javascript("return 0;"), {}),
}  # fmt: skip


def write_corpus(folder, pairs, languages=("python", "javascript")):
    rows = []
    for name, (*texts, fields) in pairs.items():
        files = {f"{language}File": f"{name}.{language}" for language in languages}
        for file, text in zip(files.values(), texts, strict=True):
            (folder / file).write_text(text)
        rows.append({"name": name, **files, **fields})
    (folder / "manifest.json").write_text(json.dumps({"languages": languages, "benchmarks": rows}))
    return folder


def known_verdicts(folder, *languages):
    with Venue(Home()) as venue:
        return verdicts_of(venue, open_corpus(folder, Home(), languages), ToolChoice())


@needs_node
def test_each_pair_gets_the_verdict_that_its_runs_support(tmp_path, home):
    folder = write_corpus(tmp_path, PAIRS)
    assert known_verdicts(folder) == {}
    found = steelyard_json("pairs", "check", folder, "--inputs", 40, status=1)["pairs"]
    verdicts = {name: each["verdict"] for name, each in found.items()}

    def named(verdict):
        return {name for name in verdicts if verdicts[name] == verdict}

    assert named("equivalent") == {
        "typed",
        "huge",
        "script",
        "keys_moved",
        "method",
        "constant",
        "set_up",
        "set_up_alone",
        "set_up_given",
        "default_alike",
    }
    assert found["typed"]["inputs"] == 40
    assert found["huge"]["set_aside"] > 0
    assert found["dies"]["set_aside"] == 1

    shown = {name: found[name]["difference"]["input"] for name in named("different")}
    assert shown == {
        "planted": [-1],
        "raises": [0],
        "prints": [1],
        "endless": [-1],
        "helpers_called": ["a,b"],
        "script_differs": ["b\n"],
        "script_unfed": ["3\n"],
        "entry_uncalled": [0],
        "in_place": [[1, 2]],
        "other_list": [[1], [2]],
        "counter": [],
        "called": [""],
        "length": ["😀"],
        "halves": ["😀"],
        "default": [1],
        "changes_and_raises": [[0]],
    }
    planted = found["planted"]["difference"]
    assert planted["generated"]
    assert {k: v["value"] for k, v in planted["results"].items()} == {"python": 2, "javascript": -1}

    for name, reason in {
        "helpers": "JavaScript side lacks the entry point parse",
        "random": "varies by itself in Python",
        "always_raises": "on every input",
        "dies": "did not finish on a given input",
        "silent": "returns nothing",
        "writes": "writes files",
        "reads": "reads files",
        "tiny": "could not be compared on most inputs",
        "state": "total gives one result on every input",
        "untyped": "declares no types",
        "broken": "Python side does not parse",
    }.items():
        assert reason in found[name]["reason"]
    assert "loops: 1 in JavaScript, 0 in Python" in found["huge"]["flags"]

    assert known_verdicts(folder, "js", "py") == verdicts
    text = steelyard("pairs", "check", folder, "--filter", "/PL*ted", "--inputs", 0).stdout
    assert "on 3 inputs" in text
    (folder / "typed.python").write_text(python("return n"))
    del verdicts["typed"]
    assert known_verdicts(folder) == verdicts


def test_an_argument_that_one_side_takes_over_may_be_changed_by_the_other():
    sorts = Outcome(value=2, changed={"0": [1, 2]})
    assert are_alike(sorts, Outcome(value=2, changed={}, moved=["0"]))
    assert not are_alike(sorts, Outcome(value=2, changed={}, moved=["1"]))


def test_a_verdict_holds_only_for_the_tools_and_the_profile_that_gave_it(tmp_path, home):
    (tmp_path / "languages").mkdir()
    (profile := tmp_path / "languages/own.toml").write_text(many := 'driver.processes = "many"\n')
    (tmp_path / "toolchains.toml").write_text('[own]\nrun = "./runtime {source}"')
    (runtime := tmp_path / "runtime").write_text("#!/bin/sh\n/bin/echo 2")
    runtime.chmod(0o755)
    write_corpus(tmp_path, {"two": ("2", "print(2)", {"stdin": [""]})}, ("own", "python"))
    steelyard("pairs", "check", tmp_path, "--inputs", 0)
    assert known_verdicts(tmp_path) == {"two": "equivalent"}
    profile.write_text(many + "interface.exact_bits = 8")
    assert known_verdicts(tmp_path) == {}
    profile.write_text(many + 'title = "Mine"')
    assert known_verdicts(tmp_path) == {"two": "equivalent"}
    runtime.write_text("#!/bin/sh\necho 3")
    assert known_verdicts(tmp_path) == {}


@needs_node
def test_the_bundled_pairs_are_equivalent_and_alike_in_structure(home):
    found = steelyard_json("pairs", "check", "--inputs", 11)["pairs"]
    assert {n: f for n, f in found.items() if f["verdict"] != "equivalent" or f["flags"]} == {}
    assert len(found) >= 30


def test_a_side_of_helpers_is_found_without_a_toolchain_and_nothing_is_scored(tmp_path, home):
    calor = "§M{m1:Words}\n  §F{f1:IsSpace:pub} (i32:code) -> bool\n    §R (== code 32)\n"
    whole = "def is_space(code: int):\n    return code == 32\ndef split(s: str):\n    is_space(1)\n"
    folder = write_corpus(tmp_path, {"words": (calor, whole, {})}, ("calor", "python"))
    found = steelyard_json("pairs", "check", folder)
    assert found["pairs"]["words"]["lacks"] == {"calor": ["split"]}
    assert "no toolchain for Calor" in found["pairs"]["words"]["reason"]
    assert found["summary"]["metrics"] == {}


def test_a_bare_call_at_the_top_of_a_csharp_program_is_run_as_its_main():
    def compared(call):
        texts = {"csharp": f"{call}void F(int n) {{ }}", "python": python("pass")}
        sides = [Outline(Languages(Home()).get(name), text) for name, text in texts.items()]
        return [each.name for each in choose(sides, Given([], [])).subjects]

    assert (compared(""), compared("F(3);\n")) == (["F"], ["F", "main"])


def generated(**texts):
    known = Languages(Home())
    sides = [Outline(known.get(name), text) for name, text in texts.items()]
    (subject,) = choose(sides, Given([], [])).subjects
    return subject.generated(constants_in("4000000000 0.1"), Rule())


def test_generated_inputs_fit_the_types_of_both_sides():
    texts = {
        "rust": "fn add_up(a: u8, b: &[i64], c: char, d: f32) -> i64 { 0 }",
        "csharp": "class A { static long AddUp(long a, List<int> b, string c, double d) => 0; }",
    }
    inputs = generated(**texts)
    assert len(inputs) == 200
    assert inputs == generated(**texts)
    for a, b, c, d in inputs:
        assert 0 <= a < 256
        assert all(abs(item) < 1 << 31 for item in b)
        assert len(c) == 1
        assert d != 0.1


def test_types_are_read_without_a_grammar():
    inputs = generated(
        calor="§M{m1:M}\n  §F{f1:Pick:pub} (u32:at, [str]:words) -> str\n",
        python=python("pass", "at, words").replace("f(", "pick("),
    )
    assert all(at >= 0 and {type(word) for word in words} <= {str} for at, words in inputs)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ([2, {"a": 0.1 + 0.2}], [2.0, {"a": 0.3}], True),
        (float("nan"), float("nan"), True),
        (True, 1, False),
        (10**12, 10**12 + 1.0, False),
        (10**400, 1e308, False),
        ([1], [1, None], False),
        ({"a": None}, {}, False),
    ],
)
def test_values_are_compared_as_json_holds_them(first, second, same):
    assert same_value(first, second) is same_value(second, first) is same
