import io
import os
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import closing

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import descendants, read_each, still_running, wait_until
from support.programs import needs
from support.tasks import needs_linux

from steelyard.process import counters, outputs
from steelyard.process.launch import Command, Launcher, measure
from steelyard.process.meter import Meter, find_meter
from steelyard.process.outputs import first_difference
from steelyard.process.rounds import Agreement, Runner, Schedule, in_rounds
from steelyard.process.whole_count import count_command

pytestmark = needs_linux


def shell(script):
    return Command(["sh", "-c", script])


@needs("/usr/bin/time")
def test_peak_memory_is_the_commands_own_and_not_its_parents():
    ballast = bytearray(b"x") * (100 << 20)
    theirs_kb = int(subprocess.run(["/usr/bin/time", "-f%M", "true"], capture_output=True).stderr)
    assert abs(measure(Command(["true"]), 10).peak_memory_bytes - (theirs_kb << 10)) < 1 << 20
    large = Command([sys.executable, "-c", f"b'x' * {len(ballast) // 2}"])
    assert 50 << 20 < measure(large, 10).peak_memory_bytes < 70 << 20


def test_a_timeout_ends_the_whole_tree_and_counts_its_orphans(tmp_path):
    burn = "import time\nwhile time.process_time() < 0.2: pass\nopen('done', 'w')\ntime.sleep(99)"
    script = f'{sys.executable} -c "{burn}" & echo $! > pid; until [ -e done ]; do sleep .02; done'
    run = measure(Command(["sh", "-c", script], folder=str(tmp_path)), 30)
    assert (run.failure, run.user_s + run.system_s >= 0.2) == (None, True)
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert measure(shell("sleep 99 & sleep 99"), 0.1).failure == "took more than 0.1 s (--timeout)"


@pytest.mark.parametrize(("then", "timeout_s"), [("true", 30), ("exec setsid sleep 99", 0.5)])
def test_what_leaves_the_session_is_ended_too(tmp_path, then, timeout_s):
    daemon = "setsid env -i sh -c 'setsid sleep 99 & echo $$ $! > pids; wait' 9<&-"
    script = f"({daemon} &); until [ -s pids ]; do sleep .01; done; {then}"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        with closing(Launcher()) as launcher:
            launcher.measure(Command(["sh", "-c", script], folder=str(tmp_path)), timeout_s)
            pids = map(int, (tmp_path / "pids").read_text().split())
            assert list(map(psutil.pid_exists, pids)) == [False, False]
        assert bystander.poll() is None


@pytest.mark.parametrize(
    ("command", "killed"),
    [("sleep 99", "parent"), ("setsid sleep 99", "parent"), ("sleep 99", "keeper")],
)
def test_a_command_dies_with_the_process_that_timed_it(command, killed):
    script = f"from steelyard.process.launch import *; measure(Command({command.split()}), 99)"
    with psutil.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        wait_until(
            lambda: "sleep" in read_each(descendants(parent.pid), psutil.Process.name).values()
        )
        everyone = descendants(parent.pid)
        (parent if killed == "parent" else parent.children()[0]).kill()
    wait_until(lambda: not still_running(everyone), timeout_s=5)


def test_arguments_input_environment_and_cores_arrive_as_given(tmp_path):
    (tmp_path / "in").write_text("text\n")
    script = 'cat; echo "$1|$NAME"; grep Cpus_allowed_list /proc/self/status | cut -f2'
    command = Command(["sh", "-c", script, "sh", "$(x) ;*"], {"NAME": "v"}, stdin=f"{tmp_path}/in")
    with tempfile.TemporaryFile() as output, closing(Launcher()) as launcher:
        launcher.measure(command, 10, output, [core := max(os.sched_getaffinity(0))])
        output.seek(0)
        assert output.read().decode() == f"text\n$(x) ;*|v\n{core}\n"


def test_a_failure_holds_what_the_command_said():
    assert measure(shell("echo no >&2; exit 3"), 10).failure == "ended with status 3:\nno"
    assert "signal 11" in measure(shell("kill -SEGV $$"), 10).failure


def test_rounds_come_in_varying_order_and_a_wrong_output_drops_out(tmp_path):
    log = tmp_path / "log"
    commands = {name: shell(f"echo {name} >> {log}") for name in "ab"}
    commands["c"] = shell(f"[ $(wc -l < {log}) -lt 8 ] || echo late")
    with closing(Runner(Schedule(rounds=30, warm_up=1), Agreement())) as runner:
        timings = in_rounds(runner, commands)
    order = log.read_text().split()
    assert {*zip(order[::2], order[1::2], strict=True)} == {("a", "b"), ("b", "a")}
    assert {name: len(runs) for name, runs in timings.runs.items()} == {"a": 30, "b": 30}
    assert "other than that of a: line 1, byte 1 is 'late\\n'" in timings.failures["c"]


@pytest.mark.parametrize("name", ["cachegrind", "hardware", "task clock"])
def test_a_commands_children_are_counted(name, monkeypatch):
    """The kernel's task clock takes the hardware's path on a machine without counters."""
    try:
        if name == "task clock":
            monkeypatch.setattr(counters, "INSTRUCTIONS", counters.Event(1, 1))
            counters.Counter(0, counters.INSTRUCTIONS).close()
        meter = Meter("hardware", name) if name == "task clock" else find_meter(name)
    except Exception as error:
        pytest.skip(f"{'no hardware counters: ' if name != 'cachegrind' else ''}{error}")
    scripts = (shell(f"seq {n} > /dev/null; true") for n in (1, 10**7))
    with closing(Runner(Schedule(), Agreement())) as runner:
        light, heavy = (count_command(runner, "c", script, meter) for script in scripts)
    assert heavy.instructions > 5 * light.instructions > 0


def difference(got, expected, tolerance=None):
    return first_difference(io.BytesIO(got), io.BytesIO(expected), tolerance)


@pytest.mark.parametrize(
    ("got", "expected", "tolerance", "found"),
    [
        (b"a\nbc\n", b"a\nbd\n", None, "line 2, byte 2 is 'bc\\n', not 'bd\\n'"),
        (b"a\n", b"a\nb", None, "line 2, byte 1 is the end of the output, not 'b'"),
        (b"nan", b"nan", None, None),
        (b"x 0.169075165\n", b"x\t0.169075155", 1e-8, None),
        (b"0.169075166", b"0.169075155", 1e-8, "field 1"),
        (b"1 nan", b"1 nan", 1e-8, "field 2 is 'nan'"),
        (b"-NaN", b"1.0", 1e9, "field 1"),
        (b"banana inf", b"banana inf", 0.1, None),
        (b"inf", b"1e400 ", 0.1, None),
        (b"1_0", b"10", 0.1, "field 1"),
        (b"9007199254740993", b"9007199254740992", 0.1, "field 1"),
        (b"1e400", b"2e400", 0.1, "field 1"),
        pytest.param(b"7" * 400, b"8" * 400, 0.1, "field 1", id="beyond a float"),
        pytest.param(b"0" * 5000 + b"1", b"1", 0.1, None, id="beyond an int's text"),
        pytest.param(b"1" * 500_000 + b"x", b"1", 0.1, "field 1", id="in linear time"),
        (b"1", b"1 2", 0.1, "field 2 is the end of the output"),
    ],
)
def test_the_first_difference(got, expected, tolerance, found):
    result = difference(got, expected, tolerance)
    assert result is None if found is None else found in result


@given(st.lists(st.sampled_from(["1.5", "nan", "word"]), max_size=20), st.integers(5, 12))
def test_where_chunks_end_makes_no_difference(fields, chunk_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outputs, "_CHUNK_BYTES", chunk_bytes)
        for separator in " ", "\n ":
            found = difference(" ".join(fields).encode(), separator.join(fields).encode(), 0.1)
            assert (found is None) == ("nan" not in fields)


def test_a_large_output_is_compared_in_little_memory(tmp_path):
    for name, last in ("a", b"1"), ("b", b"2"):
        with open(tmp_path / name, "wb") as file:
            file.seek(250_000_000)
            file.write(last)
    tracemalloc.start()
    with open(tmp_path / "a", "rb") as got, open(tmp_path / "b", "rb") as expected:
        assert "byte 250,000,001" in first_difference(got, expected, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
