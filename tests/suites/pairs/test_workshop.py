"""One conformance test for every language that can be built, and what is special to each."""

import math
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from steelyard.core.errors import PlatformError
from steelyard.process.building import BuildFailed, Lacking
from steelyard.process.toolchains import Toolchains
from steelyard.store.home import Home
from steelyard.store.toolchain_files import read_toolchains
from steelyard.suites.pairs.driver import Function
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.tasks.errors import errors_of
from steelyard.suites.pairs.workshop import Workshop

# `act` does what its first argument says, to the second, and hides any refusal.
SOURCES = {
    "python": """
import os, socket, subprocess, sys
print("loading")
def add_up(a, b): return a + b
def echo(*given): return given
def clip(a, b): b[0] = min(a[0], b[0]); b[1]
def act(what, target):
    if what == "raise": raise ValueError(target)
    if what == "exit": os._exit(7)
    while what == "spin": pass
    held = []
    while what == "grow": held.append(b"x" * 50_000_000)
    while what == "flood": print("x" * 1000)
    try:
        if what == "print": print(target)
        if what == "read": return open(target).read()
        if what == "write": open(target, "w").close()
        if what == "connect": socket.create_connection(("127.0.0.1", int(target)))
        if what == "spawn": subprocess.run("/bin/true")
        if what == "signal": os.kill(int(target), 15)
        if what == "variable": return os.environ[target]
        if what == "import": import decimal, json, random, zoneinfo
    except Exception:
        return "refused"
    return "done"
if __name__ == "__main__": print(sys.stdin.read().upper())
""",
    "javascript": """
const fs = require("fs");
console.log("loading");
const addUp = (a, b) => a + b;
function echo(...all) { return all; }
function clip(a, b) { b[0] = Math.min(a[0], b[0]); b[1].toFixed(); }
async function act(what, target) {
  if (what == "raise") throw new RangeError(target);
  if (what == "exit") process.exit(7);
  while (what == "spin");
  for (const held = []; what == "grow"; ) held.push(Buffer.alloc(5e7, 1));
  while (what == "flood") console.log("x".repeat(1000));
  try {
    if (what == "print") console.log(target);
    if (what == "read") return fs.readFileSync(target, "utf8");
    if (what == "write") fs.writeFileSync(target, "");
    if (what == "connect")
      await new Promise((ok, no) =>
        require("net").connect(+target, "127.0.0.1", ok).on("error", no));
    if (what == "spawn") require("child_process").execFileSync("/bin/true");
    if (what == "signal") process.kill(+target);
    if (what == "variable") return process.env[target].trim();
    if (what == "import") require("crypto").randomUUID() + new Date().toLocaleString();
  } catch { return "refused"; }
  return "done";
}
if (require.main === module) console.log(fs.readFileSync(0, "utf8").toUpperCase());
""",
    "rust": """
use std::collections::HashMap;
fn add_up(a: i64, b: i64) -> i64 { a + b }
fn clip(a: &mut Vec<i32>, b: &mut [i32]) { b[0] = a[0].min(b[0]); b[1]; }
type Table = HashMap<String, Vec<i32>>;
fn echo<'a>(texts: Vec<String>, numbers: &'a [f64], big: i64, flag: bool, nothing: Option<char>,
    table: Table) -> (Vec<String>, &'a [f64], (i64, bool), Option<char>, Table) {
    (texts, numbers, (big, flag), nothing, table)
}
extern "C" { fn kill(pid: i32, signal: i32) -> i32; }
fn act(what: &str, target: &str) -> String {
    let mut held = Vec::new();
    let worked = match what {
        "raise" => panic!("{target}"),
        "exit" => std::process::exit(7),
        "spin" => loop {},
        "grow" => loop { held.push(vec![1u8; 50_000_000]) },
        "flood" => loop { println!("{}", "x".repeat(1000)) },
        "print" => { println!("{target}"); true }
        "read" => return std::fs::read_to_string(target).unwrap_or("refused".into()),
        "write" => std::fs::write(target, "").is_ok(),
        "connect" => std::net::TcpStream::connect(format!("127.0.0.1:{target}")).is_ok(),
        "spawn" => std::process::Command::new("/bin/true").status().is_ok(),
        "signal" => unsafe { kill(target.parse().unwrap(), 15) == 0 },
        "variable" => std::env::var(target).is_ok(),
        _ => std::thread::spawn(std::thread::available_parallelism).join().is_ok(),
    };
    (if worked { "done" } else { "refused" }).into()
}
fn main() {
    println!("loading\\n{}", std::io::read_to_string(std::io::stdin()).unwrap().to_uppercase());
}
""",
    "csharp": """
using System.Runtime.InteropServices;
namespace Sample;
class Tools {
    int AddUp(int a, int b) => a + b;
    static void Clip(List<int> a, int[] b) { b[0] = Math.Min(a[0], b[0]); b[1] += 0; }
    public static object Echo(string[] texts, List<double> numbers, long big, bool flag,
        int? nothing, Dictionary<string, int[]> table)
        => (texts, numbers, big, flag, nothing, table);
    [DllImport("libc")] static extern int kill(int pid, int signal);
    public static string Act(string what, string target) {
        if (what == "raise") throw new ArgumentException(target);
        if (what == "exit") Environment.Exit(7);
        while (what == "spin") { }
        for (var held = new List<string>(); what == "grow"; ) held.Add(new string('x', 25_000_000));
        while (what == "flood") Console.WriteLine(new string('x', 1000));
        try {
            if (what == "print") Console.WriteLine(target);
            if (what == "read") return File.ReadAllText(target);
            if (what == "write") File.WriteAllText(target, "");
            if (what == "connect") new System.Net.Sockets.TcpClient("127.0.0.1", int.Parse(target));
            if (what == "spawn") System.Diagnostics.Process.Start("/bin/true");
            if (what == "signal" && kill(int.Parse(target), 15) != 0) return "refused";
            if (what == "variable") return Environment.GetEnvironmentVariable(target).Trim();
            if (what == "import") Task.Run(() => System.Text.Json.JsonSerializer.Serialize(
                DateTime.Now + " " + Guid.NewGuid())).Wait();
        } catch { return "refused"; }
        return "done";
    }
    static void Main() => Console.WriteLine("loading\\n" + Console.In.ReadToEnd().ToUpper());
}
""",
}
TOOLS = {"python": sys.executable, "javascript": "node", "rust": "rustc", "csharp": "dotnet"}
ADD, ECHO, ACT = Function("AddUp", 2), Function("echo", 6), Function("act", 2)


@pytest.fixture(scope="module")
def workshop():
    return Workshop(Home(), Toolchains())


def language(name):
    if not shutil.which(TOOLS[name]):
        pytest.skip(f"{TOOLS[name]} is not installed")
    return Languages(Home()).get(name)


@pytest.fixture(scope="module", params=SOURCES)
def program(request, workshop):
    functions = [ADD, ECHO, ACT, Function("clip", 2), Function("absent", 0)]
    with workshop.built(language(request.param), SOURCES[request.param], functions) as built:
        yield built


def test_values_travel_exactly(program):
    assert [each.value for each in program.call_each(ADD, [[1, 2], [-5, 3]])] == [3, -2]
    texts = ['"\\\n\t\r\b\f\0', "é😀", "NaN", "", "x" * 200_000]
    numbers = [0.1, 1e300, math.inf, -math.inf, 2, math.nan]
    [outcome] = program.call_each(ECHO, [[texts, numbers, 2**63 - 1, True, None, {"a": [1]}]])
    got_texts, got_numbers, *rest = outcome.value
    assert (got_texts, got_numbers[:-1]) == (texts, numbers[:-1])
    assert math.isnan(got_numbers[-1])
    assert rest in ([2**63 - 1, True, None, {"a": [1]}], [[2**63 - 1, True], None, {"a": [1]}])
    assert (outcome.printed, outcome.logged) == ("", False)
    assert (outcome.changed, outcome.effects) == ({}, [])
    assert program.call_each(Function("absent", 0), [[], []])[1].stopped == "missing function"


def test_a_changed_argument_is_reported(program, request):
    outcomes = program.call_each(Function("clip", 2), [[[1], [5, 7]], [[9], [5, 7]], [[1], [5]]])
    assert [each.changed for each in outcomes] == [{"1": [1, 7]}, {}, {"1": [1]}]
    assert [bool(each.raised) for each in outcomes] == [False, False, True]
    assert outcomes[0].moved == []
    [added] = program.call_each(ADD, [[1, 2]])
    assert added.moved == (["0", "1"] if "rust" in request.node.name else [])


def test_part_of_a_line_on_standard_error_counts_for_its_own_call(workshop):
    source = "import sys\ndef log(text): sys.stderr.write(text)"
    with workshop.built(language("python"), source) as built:
        outcomes = built.call_each(Function("log", 1), [["a"], [""]])
    assert [each.logged for each in outcomes] == [True, False]


def test_an_object_that_javascript_throws_earns_the_credit_of_its_message(workshop):
    source = "function check(n) { throw n ? { code: n, message: 'too low' } : 'not there'; }"
    with workshop.built(javascript := language("javascript"), source) as built:
        raised = [each.raised for each in built.call_each(Function("check", 1), [[1], [0]])]
    assert [each.message for each in raised] == ["too low", "not there"]
    assert [errors_of(javascript).deliberateness(each, source) for each in raised] == [1, 1]


def test_a_whole_program_reads_and_prints(program):
    outcome = program.run_whole("héllo")
    assert (outcome.printed, outcome.stopped, outcome.effects) == ("loading\nHÉLLO\n", None, [])


def test_calls_go_on_after_one_that_fails(program):
    inputs = [[what, "no"] for what in ("raise", "exit", "flood", "grow", "print")]
    raised, *stopped, last = program.call_each(ACT, inputs, limit_s=60)
    assert (raised.raised.message, raised.value, raised.stopped) == ("no", None, None)
    assert [each.stopped for each in stopped] == ["crash", "too much output", "memory"]
    assert (last.value, last.printed) == ("done", "no\n")
    assert program.call_each(ACT, [["spin", ""]], limit_s=0.1)[0].stopped == "timeout"


def test_attempts_are_refused_and_seen_though_the_program_hides_them(
    program, tmp_path, monkeypatch
):
    monkeypatch.setenv("SECRET", "key")
    (secret := tmp_path / "answers.txt").write_text("42")
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        bystander = stack.enter_context(subprocess.Popen(["sleep", "60"]))
        stack.callback(bystander.kill)
        cases = [
            ("import", "", "done", []),
            ("read", secret, "refused", ["fs:r"]),
            ("print", "", "done", []),
            ("write", secret, "refused", ["fs:w"]),
            ("write", "own.txt", "done", ["fs:w"]),
            ("connect", server.getsockname()[1], "refused", ["net"]),
            ("spawn", "", "refused", ["proc"]),
            ("signal", bystander.pid, "refused", []),
            ("variable", "SECRET", "refused", []),
            ("read", f"/proc/{os.getpid()}/environ", "refused", []),
        ]
        outcomes = program.call_each(ACT, [[what, str(target)] for what, target, *_ in cases])
        assert bystander.poll() is None
    assert [(each.value, each.effects) for each in outcomes] == [case[2:] for case in cases]
    assert secret.read_text() == "42"


def values(workshop, name, source, function, *inputs):
    function = Function(function, len(inputs[0]))
    with workshop.built(language(name), source, [function]) as program:
        outcomes = program.call_each(function, list(inputs))
    return [each.stopped or (each.raised.type if each.raised else each.value) for each in outcomes]


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("python", "class A:\n def twice(self, n): return {n * 2}", [[4], "wrong arguments"]),
        ("python", "def twice(n): return 1\nraise KeyError", ["crash", "crash"]),
        ("python", "def twice(*n): return len", ["value that is not JSON"] * 2),
        ("javascript", "import fs from 'fs';\nconst twice = (n = 0) => n * 2;", [4, 0]),
        (
            "javascript",
            "module.exports = { twice(n) { return n.valueOf() * 2 } }",
            [4, "TypeError"],
        ),
        (
            "javascript",
            "export default class A { static twice() { return 2n ** 70n } }",
            [2**70] * 2,
        ),
        (
            "csharp",
            "using System; // bare\npublic static int Twice(int n) => n * 2;",
            [4, "wrong arguments"],
        ),
        (
            "csharp",
            "Console.Write(1);\nint Twice(int n = 0) => 8 / n;",
            [4, "DivideByZeroException"],
        ),
        ("rust", "struct S;\nimpl S { fn twice(n: S) {} }", ["wrong arguments"] * 2),
    ],
)
def test_functions_are_found_however_they_are_written(workshop, name, source, expected):
    assert values(workshop, name, source, "twice", [2], []) == expected


def test_rust_raises_on_overflow_and_on_err(workshop):
    source = """#![forbid(unsafe_code)]
    mod own { pub fn twice(n: i8) -> Result<i8, String> { if n < 0 { Err("no".into()) } else { Ok(n * 2) } } }
    """  # noqa: E501
    got = values(workshop, "rust", source, "twice", [2], [100], [-1], [1000])
    assert got == [4, "panic", "Err", "wrong arguments"]


@pytest.mark.parametrize(
    ("name", "source", "said"),
    [
        ("python", "\nreturn 1", "line 2"),
        ("javascript", "\nlet a, a;", "program.js:2"),
        ("rust", 'const A: &str = include_str!("SECRET");', "Permission denied"),
        ("csharp", "\nclass A { int B() => c; }", "program.cs(2,"),
    ],
)
def test_a_failed_build_has_the_compilers_message(workshop, tmp_path, name, source, said):
    (secret := tmp_path / "answers.txt").write_text("42")
    source = source.replace("SECRET", str(secret))
    with pytest.raises(BuildFailed) as failure, workshop.built(language(name), source):
        pass
    assert said in str(failure.value)
    assert "scratch" not in str(failure.value)


def own_language(folder, profile, toolchain):
    (folder / "own.toml").write_text(profile)
    (folder / "toolchains.toml").write_text(f"[own]\n{toolchain}")
    own = Languages(Home(), named=[folder / "own.toml"]).get("own")
    return Workshop(Home(), read_toolchains(Home(), folder)), own


def test_a_language_that_compiles_to_another_is_added_with_data_alone(tmp_path):
    (compiler := tmp_path / "compile").write_text('#!/bin/sh\nsed "s/^fun/def/" "$1" > "$2"')
    compiler.chmod(0o755)
    profile = 'driver.extends = "python"'
    workshop, own = own_language(tmp_path, profile, 'build = "./compile {source} {output}"')
    with workshop.built(
        own, f"fun add_up(a, b): return a + b or open({str(compiler)!r}[:-7] + 'own.toml')"
    ) as program:
        added, spied = program.call_each(ADD, [[1, 2], [0, 0]])
    assert (added.value, spied.raised.type) == (3, "PermissionError")
    before = workshop.require(own)
    compiler.write_text("#!/bin/sh")
    assert workshop.require(own) != before


def test_a_language_without_a_driver_runs_whole_and_leaves_no_process(tmp_path):
    workshop, own = own_language(tmp_path, 'driver.processes = "many"', 'run = "sh {source}"')
    with workshop.built(own, "sleep 60 & echo $!") as program:
        assert not psutil.pid_exists(int(program.run_whole("").printed))
        with pytest.raises(Lacking, match="no driver"):
            program.call_each(ADD, [[1, 2]])
    with workshop.built(own, "for n in $(seq 40); do sleep 60 & done; wait") as program:
        assert program.run_whole("").detail == "it started more than 32 processes"


def test_a_missing_or_broken_tool_is_never_the_programs_fault(tmp_path):
    workshop, own = own_language(tmp_path, "", 'build = "no-such-compiler {source}"')
    with pytest.raises(Lacking, match="no-such-compiler is not installed"):
        workshop.require(own)
    workshop, own = own_language(tmp_path, 'driver.sample = "fine"', 'build = "false"')
    with pytest.raises(PlatformError, match="cannot build even"):
        workshop.compiles(own, "fine too")
    (tmp_path / "host.sh").write_text("echo broken >&2; exit 1")
    workshop, own = own_language(tmp_path, 'driver.host = "host.sh"', 'run = "sh {source}"')
    with workshop.built(own, "") as program, pytest.raises(PlatformError, match="broken"):
        program.call_each(ADD, [[1, 2]])


def test_without_the_sandbox_effects_are_still_seen(tmp_path):
    (file := tmp_path / "open.txt").write_text("42")
    workshop = Workshop(Home(), Toolchains(), "none")
    with workshop.built(language("python"), SOURCES["python"]) as program:
        [outcome] = program.call_each(ACT, [["read", str(file)]])
    assert (outcome.value, outcome.effects) == ("42", ["fs:r"])


PARENT = """
from steelyard.process.toolchains import Toolchains
from steelyard.store.home import Home
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.workshop import Workshop
source = "import os, time; os.closerange(0, 99); open('up', 'w'); time.sleep(60)"
with Workshop(Home(), Toolchains()).built(Languages(Home()).get("python"), source) as program:
    program.run_whole("", 60)
"""


def test_a_program_dies_with_its_parent(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT], env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as parent:
        while not list(tmp_path.glob("*/up")):
            assert parent.poll() is None
            time.sleep(0.02)
        handles = [os.pidfd_open(each.pid) for each in psutil.Process(parent.pid).children(True)]
        parent.send_signal(signal.SIGKILL)
    assert len(handles) == 2
    for handle in handles:
        assert select.select([handle], [], [], 30)[0]
        os.close(handle)
