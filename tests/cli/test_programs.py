import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import venv

import pytest
from support.commands import (
    STEELYARD,
    descendants,
    shared,
    steelyard,
    steelyard_json,
    still_running,
    wait_until,
)
from support.programs import ECHO, needs, write_benchmark, write_suite
from support.tasks import needs_linux

from steelyard.core.errors import InputError
from steelyard.process.rounds import Schedule
from steelyard.stats.ratios import Stopping
from steelyard.store.home import Home
from steelyard.suites.programs.checking import check_programs
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.fields import fields_for
from steelyard.suites.programs.gate import Gate
from steelyard.suites.programs.recording import untimed_results
from steelyard.suites.programs.running import RunRequest
from steelyard.suites.programs.suite import BUNDLED, Selection, files_to_send, open_suite

pytestmark = [needs_linux, needs("gcc", "objdump")]

SLOW = f"sleep 0.0$1; {ECHO}"
SLOWER = f"sleep 0.$1; {ECHO}"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(write_suite(tmp_path / "suite").parent)
    return tmp_path / "suite"


def programs(command, *flags, run=steelyard_json, **options):
    return run("programs", command, "--suite=suite", *flags, **options)


def checked(suite, *toolchain_files, **choice):
    """In this process, which saves the start of a command."""
    chosen = Choice(suite=open_suite(suite, Home(), toolchain_files), **choice)
    return check_programs(chosen, Home(), 60, variants_only=False)


def test_the_bundled_programs_give_the_benchmarks_games_own_outputs(suite):
    theirs = shared("data/benchmarks-game")
    shutil.copytree(BUNDLED, suite, dirs_exist_ok=True)
    for expected in BUNDLED.glob("*/expected/*"):
        assert expected.read_bytes() == (theirs / expected.relative_to(BUNDLED)).read_bytes()
    manifest = json.loads((path := suite / "pidigits/benchmark.json").read_text())
    manifest["check"] = {"size": 27, "expected": str(theirs / "pidigits/expected/27.txt")}
    path.write_text(json.dumps(manifest))
    found = programs("check")["programs"]
    assert (len(found), {each["status"] for each in found.values()}) == (22, {"ok"})


def test_the_bundled_suite_runs_on_a_generated_input_that_is_cached(home):
    results = steelyard_json("programs", "run", "regex-redux", "--repeats=2")
    benchmark = results["benchmarks"]["regex-redux"]
    variant = benchmark["programs"]["python-idiomatic"]
    assert (benchmark["size"], variant["matches_reference"]) == (50_000, True)
    assert [len(variant[name]) for name in ("runs", "cpu_runs", "rss_runs_kb")] == [2, 2, 2]
    assert variant["max_rss_kb"] > 2 * benchmark["programs"]["reference"]["max_rss_kb"]
    assert results["versions"]["gcc"].startswith("gcc")
    assert benchmark["reference_build"].startswith("gcc -O2 {source} -o {output}")
    (generated,) = home.glob("cache/inputs/*")
    before = generated.stat().st_mtime_ns
    steelyard("programs", "run", "regex-redux", "--repeats=1", "--filter=reference")
    assert generated.stat().st_mtime_ns == before


READY = {
    "a.c": '#include <stdio.h>\nint main(int n, char **a) { printf("size %s\\n", a[1]); }',
    "a.rs": 'fn main() { println!("size {}", std::env::args().nth(1).unwrap()); }',
    "a.js": "console.log('size ' + process.argv[2])",
    "a.py": "import sys; print('size', sys.argv[1])",
    "java/Main.java": 'class Main { public static void main(String[] a) { System.out.println("size " + a[0]); } }',  # noqa: E501
    "crate/Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[[bin]]\nname = "a"\npath = "../a.rs"',  # noqa: E501
}


@needs("clang", "rustc", "cargo", "node", "javac")
def test_every_ready_toolchain_builds_runs_and_dumps(suite):
    variants = [{"variant": "v", "file": file} for file in READY]
    variants.append({"variant": "v", "file": "a.c", "toolchain": "clang"})
    folder = write_benchmark(suite, "a", {}, variants=variants)
    for file, text in READY.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(text)
    found = programs("check", "--variants-only")["programs"]
    names = ["gcc", "rustc", "node", "python", "java", "cargo", "clang"]
    assert found == {f"a/{name}-v": {"status": "ok", "reason": None} for name in names}
    assert programs("dump", "--stages=mir")["files"] == ["dump/a/rustc-v/mir.txt"]
    files = programs("dump")["files"]
    assert len(files) == 11
    assert all((suite.parent / file).stat().st_size > 100 for file in files)


@needs("cargo")
def test_cargos_hidden_settings_are_part_of_a_build_and_travel_without_its_credentials(suite):
    folder = write_benchmark(suite, "a", {}, variants=[{"variant": "v", "file": "Cargo.toml"}])
    (folder / "Cargo.toml").write_text(READY["crate/Cargo.toml"].replace("../", ""))
    (folder / "a.rs").write_text('fn main() { println!("size {}", env!("SIZE")); }')
    (suite / ".cargo").mkdir()
    (suite / ".cargo/credentials.toml").touch()
    for size, status in (1, "ok"), (2, "failed"):
        (suite / ".cargo/config.toml").write_text(f'env.SIZE = "{size}"')
        assert checked(suite).programs["a/cargo-v"].status == status
    assert [name for name in files_to_send(suite) if name[0] == "."] == [".cargo/config.toml"]


@needs("rustc")
def test_a_manifest_of_plentys_is_read_as_it_is(suite):
    folder, theirs = suite / "n-body", shared("data/benchmarks-game")
    shutil.copytree(theirs / "n-body", folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    shutil.copyfile(theirs / "samples/n-body.benchmark.json", folder / "benchmark.json")
    energies = (folder / "expected/1000.txt").read_text()
    (folder / "reference").mkdir()
    (folder / "reference/nbody.rs").write_text(f'fn main() {{ print!("{energies}"); }}')
    (folder / "plenty").mkdir()
    for name in "nbody", "nbody_clist", "nbody_unchecked":
        (folder / f"plenty/{name}.plenty").write_text(f"printf -- '{energies.strip()}1\\n'")
    assert "there is no toolchain named plenty" in programs("check", run=steelyard).stdout
    (suite.parent / "mine.toml").write_text('[plenty]\nextends = "copy"')
    results = programs("run", "--toolchains=mine.toml", "--mode=full")["benchmarks"]["n-body"]
    unchecked = results["programs"]["plenty-unchecked"]
    assert (results["size"], unchecked["matches_reference"]) == (50_000_000, True)
    assert unchecked["build"].endswith("--unchecked assume")
    assert results["reference_build"].startswith("rustc -C opt-level=3 -C target-cpu=native")


def test_no_fault_loses_the_other_programs_results(suite):
    variants = {
        "good": ECHO,
        "unbuilt": "BROKEN here",
        "wrong": "echo size 7",
        "late": "echo size 1",
        "crash": f"[ $1 = 1 ] && {ECHO}",
        "hang": f"[ $1 = 1 ] || sleep 99; {ECHO}",
    }
    write_benchmark(suite, "a", variants)
    write_benchmark(suite, "b", {}, check={"size": "big", "expected": "expected.txt"})
    flags = ["--output=out.json", "--timeout=2", "--repeats=3"]
    out = programs("run", *flags, run=steelyard, status=2).stdout
    for message in [
        "b/benchmark.json: the field `check.size` is wrong",
        "a/copy-unbuilt did not build:\nBROKEN here",
        "a/copy-wrong gave a wrong output at size 1: line 1, byte 6 is 'size 7\\n', not",
        "a/copy-late gave an output other than that of reference: line 1, byte 6",
        "a/copy-crash ended with status 1",
        "a/copy-hang took more than 2 s",
    ]:
        assert message in out
    timed = json.loads((suite.parent / "out.json").read_text())["benchmarks"]["a"]["programs"]
    assert [name for name in timed if "runs" in timed[name]] == ["reference", "copy-good"]
    programs("check", "a", status=1)
    programs("check", "a", "--variant=good")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sizes": [1]}, "the field `sizes` is wrong"),
        ({"reference": {}}, "the field `reference.file` is missing"),
        ({"copy": [{"variant": "v"}]}, "the field `copy[0].file` is missing"),
        ({"copy": [{"variant": "v", "file": "f", "flag": "-O3"}]}, "Write `flags`"),
        ({"imput": "a-stdin"}, "Write `input`"),
        ({"variant": [{"variant": "v", "file": "f"}]}, "Write `variants`"),
        ({"copy": {"variant": "v", "file": "f"}}, "the field `copy` is wrong"),
        ({"status": "blocked"}, "needs a `blocked_reason`"),
        ({"input": "pipe"}, "`input` is 'pipe'"),
        ({"check": {"size": 1, "expected": "none"}}, "`check.expected` names"),
        ({"check": {"size": 1, "expected": "expected.txt", "compare": "float"}}, "`check.compare`"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_manifest_names_its_field(suite, fields, message):
    write_benchmark(suite, "a", {}, **fields)
    assert message in open_suite(suite, Home()).unreadable["a"]


def test_a_missing_tool_or_library_is_a_named_skip(suite):
    gcc = [{"variant": name, "file": f"{name}.c"} for name in ("library", "typo")]
    absent = {"file": "reference.sh", "build": {"command": ["no-such-cc", "{source}"]}}
    folder = write_benchmark(suite, "a", {"v": ECHO}, gcc=gcc, reference=absent)
    (folder / "library.c").write_text("#include <no_such_library.h>")
    (folder / "typo.c").write_text('#include "own.h"')
    (folder / "own.h").write_text('#include "gone.h"')
    out = programs("run", "--variant=v,library", run=steelyard).stdout
    assert "Skipped a/reference: no-such-cc is not installed" in out
    assert "Skipped a/gcc-library: no_such_library.h is not installed" in out
    assert "a ran without its reference" in out
    assert checked(suite, selection=Selection(variants=["typo"])).failed


def test_a_blocked_benchmark_is_not_timed_and_check_says_when_it_works(suite):
    blocked = {"status": "blocked", "blocked_reason": "no big integers"}
    write_benchmark(suite, "a", {"v": "BROKEN"}, **blocked)
    assert "Blocked a: no big integers" in programs("run", run=steelyard).stdout
    assert checked(suite).programs["a/copy-v"].status == "blocked"
    write_benchmark(suite, "a", {"v": ECHO}, **blocked)
    assert programs("check")["working_again"] == ["a/copy-v"]


def test_check_takes_another_toolchain_and_builds_anew_when_asked(suite):
    write_benchmark(suite, "a", {"v": ECHO})
    checked(suite, toolchain="copy -x")
    programs("check", "--toolchain=copy -x", "--rebuild")
    assert len((suite / "builds.log").read_text().splitlines()) == 2


def test_a_compiler_that_is_replaced_under_a_running_process_is_noticed(suite, tmp_path):
    (tmp_path / "cc").mkdir()
    (tmp_path / "cc.toml").write_text('[copy]\nbuild = "cc/emit {output}"')
    write_benchmark(suite, "a", {"v": ""})
    (tmp_path / "cc/emit").write_text('#!/bin/sh\nexec sh "$0.sh" "$1"')
    (tmp_path / "cc/emit").chmod(0o700)
    for size, fails in (1, False), (22, True):
        (tmp_path / "cc/emit.sh").write_text(f'echo "echo size {size}" > "$1"; chmod +x "$1"')
        os.utime(tmp_path / "cc/emit.sh", (size, size))
        assert checked(suite, tmp_path / "cc.toml").failed == fails


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"size 1\r\n", "has CR in its line ends"),
        (b"\xef\xbb\xbfsize 1\n", "starts with a byte order mark"),
        (b"size 1", "differs only in white space"),
    ],
)
def test_an_expected_output_that_an_editor_has_changed_is_named(suite, saved, cause):
    (write_benchmark(suite, "a", {}) / "expected.txt").write_bytes(saved)
    assert f"expected.txt {cause}" in checked(suite).programs["a/reference"].reason


def test_a_toolchain_that_only_extends_a_ready_one_is_its_own_files(suite):
    write_benchmark(suite, "a", {})
    (path := suite / "toolchains.toml").write_text(
        '[mine]\nextends = "gcc"\nextensions = ["MY"]\nflags = "-I{here}/include"'
    )
    toolchains = open_suite(suite, Home()).toolchains
    assert list(toolchains.defined_in(suite)) == ["mine"]
    assert toolchains.for_file("a.my").words("cc {flags}", {}) == ["cc", f"-I{suite}/include"]
    path.write_text('[python3.13]\nextends = "python"')
    with pytest.raises(InputError, match=r'needs quotes: \["python3.13"\]'):
        open_suite(suite, Home())


def test_builds_that_work_beside_their_sources_are_kept_apart(suite):
    (suite / "beside.sh").write_text(
        'mkdir busy || exit; echo "#!/bin/sh\necho size $1" > made; '
        "chmod +x made; sleep .1; rmdir busy"
    )
    with open(suite / "toolchains.toml", "a") as file:
        for name, where in ("kept", 'artifact = "made"'), ("left", 'run = "sh made"'):
            file.write(f'[{name}]\nbuild = "sh {{here}}/beside.sh"\n{where}\n')
    variants = [{"variant": flag, "file": "reference.sh", "flags": flag} for flag in "12"]
    write_benchmark(suite, "a", {}, kept=variants, left=variants)
    found = checked(suite).programs
    assert (found["a/kept-1"].status, "size 2" in found["a/kept-2"].reason) == ("ok", True)
    assert all("run by one command" in found[f"a/left-{flag}"].reason for flag in "12")


def test_list_shows_sizes_programs_and_what_is_blocked(suite):
    write_benchmark(suite, "a", {"v": ECHO}, status="blocked", blocked_reason="why")
    listed = programs("list")["benchmarks"]["a"]
    assert (listed["sizes"], listed["blocked_reason"]) == (
        {"check": 1, "quick": 2, "full": 3},
        "why",
    )
    assert list(listed["programs"]) == ["reference", "copy-v"]


def test_a_build_is_repeated_only_when_its_content_changes(suite):
    def builds(**choice):
        assert not checked(suite, **choice).failed
        return len((suite / "builds.log").read_text().splitlines())

    write_benchmark(suite, "a", {"v": ECHO})
    assert [builds(), builds()] == [1, 1]
    write_benchmark(suite, "a", {"v": f"{ECHO} # edited"})
    assert builds() == 2
    with open(suite / "compile.sh", "a") as compiler:
        compiler.write("# the same version, rebuilt\n")
    assert [builds(), builds(toolchain="copy -x"), builds(rebuild=True)] == [3, 4, 5]


def test_a_run_is_gated_against_its_baseline_and_never_replaces_it_when_it_fails(suite):
    write_benchmark(suite, "a", {"v": SLOW}, SLOW)
    write_benchmark(suite, "b", {"v": ECHO})
    flags = ["--repeats=5", "--threshold=1", "--output=base.json"]
    old = programs("run", *flags)
    assert programs("run", "a", "--compare=base.json", *flags[:2])["comparison"]["lost"] == {}
    write_benchmark(suite, "a", {"v": SLOWER}, SLOW)
    write_benchmark(suite, "b", {})
    new = programs("run", "--compare=base.json", *flags, status=1)
    assert new["comparison"]["regressions"] == ["a/copy-v", "b/copy-v"]
    assert json.loads((suite.parent / "base.json").read_text()) == old
    assert (
        steelyard_json("benchmark", "status", new["evaluation"])["summary"]["metrics"]["ratio"] > 3
    )


def test_a_baseline_takes_more_rounds_while_its_times_are_unsteady(suite):
    every_other = f"[ -e odd ] && rm odd || {{ touch odd; sleep 0.03; }}; {ECHO}"
    write_benchmark(suite, "a", {"v": every_other})

    def rounds(*flags):
        return len(programs("run", *flags)["benchmarks"]["a"]["programs"]["copy-v"]["runs"])

    assert rounds() == 3
    assert rounds("--output=base.json", "--threshold=2") > 3


def test_two_copies_of_a_suite_are_set_side_by_side(suite):
    write_benchmark(suite, "a", {"v": SLOW})
    shutil.copytree(suite, suite.with_name("old"))
    write_benchmark(suite, "a", {"v": SLOWER})
    results = programs("run", "--against=old", "--repeats=9", status=1)
    reference, change = results["comparison"]["changes"]
    assert (reference["program"], change["program"]) == ("a/reference", "a/copy-v")
    assert (change["verdict"], change["interval"][0] > 2) == ("worse", True)
    assert results["benchmarks"]["a"]["programs"]["copy-v (old)"]["matches_reference"]


@pytest.mark.parametrize(
    ("include", "flags"), [('"../../lib/outer.h"', []), ("<outer.h>", ["-I../../lib"])]
)
def test_a_header_outside_the_suite_is_part_of_a_build(suite, include, flags):
    variant = {"variant": "v", "file": "a.c", "flags": flags}
    folder = write_benchmark(suite, "a", {}, variants=[variant])
    main = 'int main() { printf("size %d\\n", SIZE); }'
    (folder / "a.c").write_text(f"#include <stdio.h>\n#include {include}\n{main}")
    (library := suite.with_name("lib")).mkdir()
    (library / "outer.h").write_text('#include "inner.h"')
    for size, status in (1, "ok"), (2, "failed"):
        (library / "inner.h").write_text(f"#define SIZE {size}")
        assert checked(suite).programs["a/gcc-v"].status == status


def test_a_reference_alone_is_gated_and_compare_agrees_with_the_gate(suite):
    def timed(script, *flags, status=0):
        write_benchmark(suite, "alone", {}, script)
        write_benchmark(suite, "b", {"v": script}, SLOW)
        return programs("run", "--repeats=3", *flags, status=status)

    old, new = timed(SLOW, "--output=base.json"), timed(SLOWER, "--compare=base.json", status=1)
    assert new["comparison"]["regressions"] == ["alone/reference", "b/copy-v"]
    both = old["evaluation"], new["evaluation"]
    compared = steelyard_json("compare", *both, "--fail-on-regression", status=1)
    assert compared["regressions"][-2:] == ["alone/reference", "b/copy-v"]


@pytest.mark.parametrize(
    ("file", "text", "shared_line"),
    [
        (
            "a.c",
            'int main() { fopen("data", "r"); puts("size 1");\n#include "../shared.c"\n}',
            "fflush(std{});",
        ),
        ("a.sh", "[ -e data ]; . ../shared.sh; echo size 1", ": {}"),
    ],
    ids=["built", "loaded"],
)
def test_a_references_code_is_recorded_but_not_its_data(suite, file, text, shared_line):
    def code(word):
        (suite / file.replace("a", "shared")).write_text(shared_line.format(word))
        return reference_in(suite, rebuild=True).reference_code_digest

    folder = write_benchmark(suite, "a", {}, reference={"file": file})
    (folder / file).write_text(f"#include <stdio.h>\n{text}")
    first = code("out")
    (folder / "data").touch()
    assert code("out") == first != code("err")


def reference_in(suite, **choices):
    choice = Choice(suite=open_suite(suite, Home()), **choices)
    (field,) = fields_for(choice, Home(), "quick", 60).fields
    assert field.programs["reference"].status == "ok"
    return untimed_results([field])["a"]


def test_a_references_origin_is_the_same_in_any_checkout(suite, monkeypatch):
    folder = write_benchmark(suite, "a", {}, reference={"file": "a.c", "flags": "-g"})
    (folder / "a.c").write_text('#include "../shared"\nint main() { puts("size 1"); }')
    (suite / "shared").write_text("int puts(const char *);")
    copy = shutil.copytree(suite, suite.with_name("copy"))
    here, there = reference_in(suite), reference_in(copy)
    assert here.reference_code_digest != there.reference_code_digest
    assert here.reference_origin_digest == there.reference_origin_digest
    (copy / "shared").write_text("int puts(const char *), more;")
    monkeypatch.setenv("CFLAGS", "-O0 -DOTHER")
    with_flags = reference_in(suite)
    monkeypatch.delenv("CFLAGS")
    origins = {each.reference_origin_digest for each in (here, with_flags, reference_in(copy))}
    assert len(origins) == 3


def test_a_virtual_environments_packages_are_a_references_code_but_not_its_hooks(suite):
    venv.create(environment := suite.with_name("venv"), symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (suite / "toolchains.toml").write_text(f'[own]\nrun = "{environment}/bin/python -B {{source}}"')
    folder = write_benchmark(suite, "a", {}, reference={"file": "a.py", "toolchain": "own"})
    (folder / "a.py").write_text("import used; print('size 1')")
    (packages / "used.py").touch()
    first = reference_in(suite).reference_code_digest
    (packages / "hook.pth").write_text("import __editable___finder")
    (packages / "__editable___finder.py").write_text(f"import pathlib; PATH = '{suite}'")
    assert reference_in(suite).reference_code_digest == first
    (packages / "used.py").write_text("slower = True")
    assert reference_in(suite).reference_code_digest != first


def test_slow_programs_side_by_side_get_enough_rounds_to_show_twofold_growth(suite):
    write_benchmark(suite, "a", {})
    choice = Choice(suite=open_suite(suite, Home()), against="sh")
    schedule = RunRequest(choice=choice, schedule=Schedule(), gate=Gate()).full_schedule
    chance = random.Random(0)
    for _ in range(100):
        old, new = (
            [scale * chance.lognormvariate(0, 0.15) for _ in range(schedule.least_rounds)]
            for scale in (1, 2)
        )
        assert Stopping(0.1, 0.02, 11).final(old, new).verdict(0.1) == "worse"


def test_a_timed_command_can_be_interrupted_as_anywhere_else():
    (command,) = steelyard_json("time", "sh -c 'kill -INT $$'", "--repeats=1", status=1)["commands"]
    assert "signal 2" in command["failure"]


def test_side_by_side_notices_what_the_new_side_has_lost(suite):
    for name in "abc":
        write_benchmark(suite, name, {"v": ECHO})
    shutil.copytree(suite, suite.with_name("old"))
    shutil.rmtree(suite / "a")
    write_benchmark(suite, "b", {"v": ECHO}, status="blocked", blocked_reason="why")
    (suite / "toolchains.toml").write_text(
        '[sh]\nextensions = [".sh"]\nrun = "sh {source}"\n[copy]\nbuild = "gone"'
    )
    assert programs("run", "--against=old", "--repeats=3", status=1)["comparison"]["lost"] == {
        "a/copy-v": "vanished",
        "b/copy-v": "became blocked: why",
        "c/copy-v": "could not be compared, as its new build did not run",
    }


def test_a_gate_with_nothing_to_compare_does_not_pass(suite):
    write_benchmark(suite, "a", {"v": ECHO})
    old = programs("run", "--output=base.json", "--repeats=3")
    flags = ["--mode=full", "--repeats=3", "--output=base.json", "--compare=base.json"]
    assert "Skipped a/copy-v: its size" in programs("run", *flags, run=steelyard, status=2).stdout
    assert json.loads((suite.parent / "base.json").read_text()) == old


def test_a_compiler_that_is_a_script_is_rebuilt_with_its_modules(suite, tmp_path):
    (tmp_path / "cc/parts").mkdir(parents=True)
    (tmp_path / "cc/parts/emit.sh").write_text('printf "#!/bin/sh\\necho size %s" "$2" > "$1"')
    (tmp_path / "cc/main.sh").write_text('sh "${0%/*}/parts/emit.sh" "$1" 1; chmod +x "$1"')
    (tmp_path / "cc.toml").write_text('[copy]\nbuild = "sh {here}/cc/main.sh {output}"')
    write_benchmark(suite, "a", {"v": ""})
    assert not checked(suite, tmp_path / "cc.toml").failed
    (tmp_path / "cc/parts/emit.sh").write_text('printf "#!/bin/sh\\necho wrong" > "$1"')
    assert checked(suite, tmp_path / "cc.toml").failed


def test_an_interruption_does_not_wait_for_a_build(suite):
    (suite / "compile.sh").write_text(f"touch {suite}/started; sleep 99")
    write_benchmark(suite, "a", {"v": ECHO})
    with subprocess.Popen([*STEELYARD, "programs", "check", "--suite=suite"]) as command:
        wait_until((suite / "started").exists)
        children = descendants(command.pid)
        command.send_signal(signal.SIGINT)
        assert command.wait(20) == 3
    wait_until(lambda: not still_running(children))


@needs("valgrind")
def test_one_percent_more_work_is_caught_by_instructions(suite):
    folder = write_benchmark(suite, "a", {}, gcc=[{"variant": "v", "file": "a.c"}])
    (folder / "a.c").write_text(
        "#include <stdio.h>\nint main(int n, char **a) {\n"
        '  for (volatile int i = 0; i < WORK * 100000; i++); printf("size %s\\n", a[1]); }'
    )
    flags = ["--against=gcc -DWORK=100", "--metric=instructions", "--threshold=0.005"]
    more = programs("run", "--toolchain=gcc -DWORK=101", *flags, status=1)
    assert more["comparison"]["changes"][0]["ratio"] == pytest.approx(1.01, abs=0.0005)
    same = programs("run", "--toolchain=gcc -DWORK=100 -DOTHER", *flags)
    assert same["comparison"]["changes"][0]["verdict"] == "same"


def test_another_build_of_an_interpreter_is_named_by_its_path(suite, tmp_path):
    (wrapper := tmp_path / "python-other").write_text(f'#!/bin/sh\nsleep .2; {sys.executable} "$@"')
    wrapper.chmod(0o700)
    folder = write_benchmark(suite, "a", {}, python=[{"variant": "v", "file": "a.py"}])
    (folder / "a.py").write_text(READY["a.py"])
    results = programs("run", "--against=./python-other", "--repeats=6")
    assert results["comparison"]["changes"][0]["verdict"] == "better"


def test_dump_keeps_the_functions_that_are_asked_for(tmp_path):
    flags = ["spectral-norm", "--filter=multiply", "--output", tmp_path]
    files = steelyard_json("programs", "dump", *flags, "--variant=fast-math")["files"]
    assert f"{tmp_path}/spectral-norm/reference.objdump.txt" in files
    for file in files:
        with open(file) as listing:
            assert "multiply" in listing.readline()
            assert "printf" not in listing.read()


def test_a_timing_waits_for_other_work_on_the_same_store(suite, tmp_path):
    script = f"touch {tmp_path}/started; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    first = [*STEELYARD, "time", script, "--repeats=1", "--warmup=0"]
    with subprocess.Popen(first, stdout=subprocess.DEVNULL):
        try:
            wait_until((tmp_path / "started").exists)
            write_benchmark(suite, "a", {"v": ECHO})
            command = [*STEELYARD, "programs", "check", "--suite=suite"]
            second = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
            assert second.stderr.readline() == b"Waiting for a timing to finish.\n"
            assert not (suite / "builds.log").exists()
        finally:
            (tmp_path / "go").touch()
    with second:
        assert second.wait() == 0


class TestTime:
    def test_it_gives_the_ratio_with_its_interval(self):
        flags = ["--threshold=0.1", "--check-output"]
        result = steelyard_json("time", "sleep 0.02", "sleep '0.2'", *flags, status=1)
        slow = result["commands"][1]
        assert 2 < slow["interval"][0] < slow["ratio"] < slow["interval"][1]
        assert slow["min_s"] > 0.2

    def test_a_timed_command_may_use_the_same_store(self):
        inner = shlex.join([*STEELYARD, "time", "true", "--repeats=1"])
        steelyard("time", inner, "--repeats=1", "--warmup=0", "--timeout=60")

    def test_outputs_are_checked_only_when_asked(self, tmp_path):
        (tmp_path / "in").write_text("1.0001\n")
        commands = ["cat", "echo 1.0 | cat", "--repeats=2", "--input", tmp_path / "in"]
        assert "include a shell" in steelyard("time", *commands).stdout
        assert "outputs agree" in steelyard("time", *commands, "--tolerance=0.001").stdout
        assert "byte 4" in steelyard("time", *commands, "--check-output", status=1).stdout

    def test_a_failure_or_a_timeout_leaves_the_others_timed(self):
        flags = ["true", "false", "sleep 99", "--timeout=0.5", "--repeats=2"]
        for more, timed in ([], [True, False, False]), (["--ignore-failure"], [True, True, False]):
            result = steelyard_json("time", *flags, *more, status=1)
            assert ["runs" in each for each in result["commands"]] == timed
        assert "at least two" in steelyard("time", "true", "--threshold=0.1", status=2).stderr
        assert "names no program" in steelyard("time", "no-such-program", status=2).stderr
