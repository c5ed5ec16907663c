import json

import pytest
from support.commands import steelyard, steelyard_json

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.pairs.coverage.manifests import named_sources
from steelyard.suites.pairs.coverage.measuring import measure
from steelyard.suites.pairs.coverage.programs import find_programs


@pytest.fixture(autouse=True)
def no_manifests_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / ".git").mkdir()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def covered(path, text, *effects):
    programs = find_programs([write(path, text)], Home())
    return measure(programs, named_sources(list(map(str, effects)))).programs[0]


def test_the_manifest_of_a_web_app_is_not_one_of_pairs(tmp_path):
    write(tmp_path / "app" / "manifest.json", {"name": "Shop", "icons": []})
    source = write(tmp_path / "app" / "main.js", "console.log(1);")
    assert [each.path for each in find_programs([source.parent], Home())] == [source]


CALOR = """§M{m1:Shop}
  §CL{c1:Cart}
  §F{f1:Run:pub} (str:path, Cart:cart) -> void
    §B{text} §NEW{StringBuilder} §/NEW
    §C{text.Append} §A path §/C
    §C{File.ReadAllText} §A "§C{In.Text}" §/C
    §C{DateTime.get_Now} §/C
    §C{cart.Add} §/C §C{Run} §/C
    // §C{In.Comment}
    §C{Acme.Send} §/C §C{Acme.Send} §/C
"""
CSHARP = """using Out = System.Console;
class Cart { void Add(string name) {
    var all = new Dictionary<string, List<int>>(); all.Remove(name); name?.Trim();
    Out.WriteLine(1); new Cart().Add(""); this.Add(""); Acme.Send();
    var some = Load(); some.Close();
} }"""
PYTHON = """import random as r, acme
from os import getenv
def add(name: str, other):
    seen = []
    seen.append(name.upper()); print(r.random(), getenv("A")); add(1, 2); acme.send(); other.close()
"""
JAVASCRIPT = """const fs = require("node:fs");
import { send } from "acme";
function add(other) { const s = new Set(); s.add(Math.random()); fs.readFileSync("a"); send();
  add(); other.close(); }"""
RUST = """use std::{fs, env};
fn add(name: &str) { let mut all = Vec::new(); all.push(name.len()); fs::read("a");
  println!("{}", acme::send()); add(""); }"""


@pytest.mark.parametrize(
    ("file", "text", "effects", "unresolved"),
    [
        ("a.calr", CALOR, ["", "fs:r", "mut", "time"], ["Acme.Send"]),
        ("a.cs", CSHARP, ["", "", "cw", "mut"], ["Acme.Send", "some.Close"]),
        ("a.py", PYTHON, ["", "cw", "env:r", "mut", "rand"], ["acme.send", "other.close"]),
        ("a.js", JAVASCRIPT, ["", "fs:r", "mut", "rand"], ["acme.send", "other.close"]),
        ("a.rs", RUST, ["", "", "cw", "fs:r", "mut"], ["acme.send"]),
    ],
    ids=["calor", "csharp", "python", "javascript", "rust"],
)
def test_distinct_external_calls_are_found(tmp_path, file, text, effects, unresolved):
    found = covered(tmp_path / file, text)
    assert sorted(map("".join, found.resolved.values())) == effects
    assert found.unresolved == unresolved
    assert found.untyped == unresolved[1:]
    assert found.coverage == len(effects) / (len(effects) + len(unresolved))


def test_lookup_goes_from_the_signature_to_the_namespace(tmp_path):
    methods = {"Get(Int32)": ["signature"], "Get": ["name"], "Put": ["name"], "*": ["any"]}
    manifest = {
        "Mappings": [
            {"type": "N.A", "methods": methods, "defaultEffects": ["type"]},
            {"type": "N.B", "DefaultEffects": ["type"], "constructors": {"(String)": ["made"]}},
            {"type": "N.C", "methods": None},
        ],
        "namespaceDefaults": {"N": ["exact"], "N.*": ["prefix"]},
    }
    text = json.dumps(manifest)[:-1] + ",} // a remark"
    source = """using N; class P { void M() { A.Get(1); A.Put(); A.Other(); B.Go(); new B("b");
        C.Go(); N.Deep.D.Go(); Near.E.Go(); } }"""
    found = covered(tmp_path / "a.cs", source, write(tmp_path / "n.json", text))
    assert found.resolved == {
        "N.A.Get": ["signature"],
        "N.A.Put": ["name"],
        "N.A.Other": ["any"],
        "N.B.Go": ["type"],
        "new N.B": ["made"],
        "N.C.Go": ["exact"],
        "N.Deep.D.Go": ["prefix"],
    }
    assert found.unresolved == ["Near.E.Go"]


def test_a_higher_level_replaces_the_whole_type(tmp_path):
    def manifest(path, code):
        entry = {"type": "System.Console", "methods": {"Write": [code]}}
        return write(tmp_path / path, {"mappings": [entry]})

    def resolved(*effects):
        source = "class P { void M() { Console.Write(1); Console.Read(); } }"
        return list(covered(tmp_path / "app/src/a.cs", source, *effects).resolved.values())

    assert resolved() == [["cr"], ["cw"]]
    for level, path in {
        "user": "user/.calor/manifests/a.calor-effects.json",
        "solution": ".calor-effects/a.calor-effects.json",
        "project": "app/.calor-effects.json",
    }.items():
        manifest(path, level)
        assert resolved() == [[level]]
    named = manifest("named.json", "named")
    assert resolved(named) == [["named"]]
    assert resolved(f"solution={named}") == [["project"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        pytest.param("/* " * 300_000, "not valid JSON", id="open comments"),
        pytest.param("[" * 100_000, "limit of 100 levels", id="nested"),
        ('{"benchmarks": []}', "no `mappings`"),
        ('{"mappings": [{"methods": {}}]}', r"mappings\[0\].type` is missing"),
    ],
)
def test_a_faulty_manifest_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        named_sources([str(write(tmp_path / "a.json", text))])


def test_a_folder_is_pooled_and_an_unparsable_file_is_reported(tmp_path):
    for name, text in {"a.calr": CALOR, "none.calr": "§M{m1:A}", "broken.calr": "x"}.items():
        write(tmp_path / name, text)
    found = steelyard_json("pairs", "coverage", tmp_path)
    assert [program["coverage"] for program in found["programs"]] == [0.8, None, 1]
    assert found["languages"]["calor"]["coverage"] == 0.8
    text = steelyard("pairs", "coverage", tmp_path).stdout
    assert "Acme.Send" in text
    assert "broken.calr is left out: it does not parse" in text
