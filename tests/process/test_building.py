import marshal
import socket
import subprocess
import sys

import pytest
from support.programs import needs
from support.tasks import needs_linux

from steelyard.process import tracer
from steelyard.process.build_inputs import _filter
from steelyard.process.building import Recipe, build, version_of
from steelyard.process.toolchains import Toolchain, Toolchains

pytestmark = needs_linux


@pytest.fixture
def made(tmp_path, monkeypatch):
    """What a compiler that is this shell script prints. It notes each of its starts in `log`."""
    (folder := tmp_path / "work").mkdir()
    (folder / "source").touch()
    monkeypatch.chdir(folder)

    def compile_with(script):
        words = ["sh", "-c", f'echo >> ../log; exec > "$0"; {script}', "{output}"]
        recipe = Recipe(Toolchain(build=words), folder / "source", (), folder)
        return build(recipe, tmp_path / "builds").program.read_text().strip()

    return compile_with


def sh(script):
    subprocess.run(script, shell=True, check=True)


def starts():
    with open("../log") as log:
        return len(log.readlines())


@needs("gcc", "ar")
def test_a_header_or_a_library_that_only_a_wrapper_knows_of_is_part_of_a_build(made, tmp_path):
    def status_after(script):
        sh(script)
        toolchain = Toolchains().get("gcc").with_program(str(tmp_path / "cc"))
        recipe = Recipe(toolchain, tmp_path / "a.c", (), tmp_path)
        return subprocess.run([build(recipe, tmp_path / "builds").program]).returncode

    (tmp_path / "cc").write_text(
        '#!/bin/sh\nexec gcc -isystem work/first -isystem work "$@" -Lwork -lroot'
    )
    (tmp_path / "a.c").write_text(
        "#define NAME <root.h>\n#include NAME\nint f(void); int main() { return N + f(); }"
    )
    library = "echo 'int f(void) {{ return {}; }}' | gcc -xc -c - -o f.o; ar rc libroot.a f.o"
    assert status_after(f"chmod +x ../cc; echo '#define N 1' > root.h; {library.format(10)}") == 11
    assert status_after("cp -p root.h was; echo '#define N 2' > root.h; touch -r was root.h") == 12
    assert status_after(library.format(20)) == 22
    assert status_after("mkdir first; echo '#define N 3' > first/root.h") == 23


@pytest.mark.parametrize(
    ("before", "script", "change"),
    [
        ("echo 1 > b", "cat a || cat b", "echo 2 > a"),
        ("mkdir d; touch d/1", "ls d", "mv d/1 d/2"),
        ("touch 1 2; ln -s 1 link", "readlink link", "ln -sf 2 link"),
        ("(echo 1; head -c 2M /dev/zero) > big", "head -n1 big", "echo 2 1<> big"),
        (
            "ln -s /bin/true run; echo '#!'$PWD/run > cc; chmod +x cc",
            "./cc && echo 1 || echo 2",
            "ln -sf /bin/false run",
        ),
    ],
    ids=["a miss", "a listing", "a link", "a large file", "an interpreter"],
)
def test_a_build_is_kept_until_something_that_it_looked_at_changes(made, before, script, change):
    sh(before)
    assert made(script) == "1"
    sh("touch source; echo > unread")
    assert (made(script), starts()) == ("1", 1)
    sh(change)
    assert made(script) == "2"


def test_any_variable_is_part_of_a_build(made, monkeypatch):
    for value in "12":
        monkeypatch.setenv("WHERE_THE_WRAPPER_LOOKS", value)
        assert made("printenv WHERE_THE_WRAPPER_LOOKS") == value


def test_what_a_build_leaves_outside_its_folder_is_made_again_once_it_is_overwritten(made):
    for script in "echo 1 > left", "echo 2 > left", "echo 1 > left":
        made(script)
    assert made("cat left") == "1"


def test_a_build_that_was_damaged_is_made_again(made):
    made("echo 1")
    sh("echo 2 | tee ../builds/*/program")
    assert made("echo 1") == "1"


def test_a_file_that_is_edited_during_a_build_is_read_again(made):
    sh("echo 1 > header")
    script = "cat header; touch read; until [ -e edited ]; do sleep 0.01; done"
    edit = "until [ -e read ]; do sleep 0.01; done; echo 2 > new; mv new header; touch edited"
    with subprocess.Popen(["timeout", "60", "sh", "-c", edit]):
        assert made(script) == "1"
    assert made(script) == "2"


def test_a_build_that_talks_to_a_server_is_never_reused(made):
    client = "import socket; socket.socket(1).connect('server')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("server")
        server.listen()
        for _ in range(2):
            made(f'{sys.executable} -IS -c "{client}"')
    assert starts() == 2


def test_a_compiler_that_cannot_bear_a_tracer_builds_each_time(made):
    script = "grep -q 'TracerPid:.0' /proc/self/status && cat header"
    for value in "12":
        sh(f"echo {value} > header")
        assert made(script) == value


def test_a_build_may_signal_its_own_group(made):
    for _ in range(2):
        assert made("trap '' TERM; kill 0; echo 1") == "1"
    assert starts() == 1


def test_a_build_may_pause_one_of_its_processes(made):
    paused = "timeout 20 sh -c \"until grep -q 'State:.T' /proc/$!/status; do sleep 0.01; done\""
    assert made(f"sh -c 'kill -STOP $$' & {paused} && echo paused; kill -9 $!; true") == "paused"


def test_where_tracing_is_refused_a_command_runs_and_nothing_is_known(tmp_path):
    def under_tracer(report):
        return [sys.executable, "-IS", tracer.__file__, report, tmp_path, _filter().hex()]

    # A process has one tracer at most.
    words = [*under_tracer(tmp_path / "outer"), *under_tracer(tmp_path / "inner"), "echo", "ran"]
    assert subprocess.check_output(words) == b"ran\n"
    assert marshal.loads((tmp_path / "inner").read_bytes()) is None


def test_a_version_is_asked_for_again_when_the_tool_behind_a_wrapper_changes(tmp_path):
    toolchain = Toolchain(version=["sh", "-c", f"cat {tmp_path}/version"])
    for version in "12":
        (tmp_path / "version").write_text(version)
        assert version_of(toolchain) == version
