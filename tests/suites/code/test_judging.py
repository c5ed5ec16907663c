"""Verdicts and their reasons, through `Judge`."""

import pytest
from support.commands import write_rows
from support.tasks import needs_linux, program, task

from steelyard import InputError, Judge, Limits

pytestmark = needs_linux

TASKS = [
    task("double"),
    task("echo", "return x", base=[0], plus=[]),
    task("mixed", "return x", base=[0.5, 10**9], plus=[[0.25, 0.5], [1, 0.5]]),
    task("loose", "return x", base=[[[1.0, 2]]], plus=[], atol=0.01),
    task("loose dict", "return x", base=[{"a": 1.0}], plus=[], atol=0.01),
    task("nan", "return [float('nan'), x]", base=[1], plus=[]),
    task("long", "return list(range(x))", base=[3], plus=[20_000, 4, 30_000]),
    task("long floats", "return [n / 3 for n in range(x)]", base=[20_000], plus=[]),
    task("long dict", "return {n: 'value' for n in range(x)}", base=[20_000], plus=[]),
    task("long text", "return 'ab' * x", base=[2_000_000], plus=[]),
    task("many", "return 'y' * 3000 + str(x)", base=[0], plus=range(1000)),
    task("slow", "import time\nwhile time.process_time() < x: pass\nreturn x", base=[0.3], plus=[]),
    task("broken", "return 1 / x", base=[1], plus=[1, 0]),
    task("opaque", "return object()"),
    task("Mbpp/106", "return x", base=[[]], plus=[], base_input=[[[1], 2]]),
]
LIMITS = Limits(min_time_limit_s=0.3, task_time_limit_s=2, memory_bytes=1 << 30)
SPIN = """
    import time
    def spin(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end: pass
"""


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("tasks") / "tasks.jsonl", TASKS)


@pytest.fixture(scope="module")
def judge(tasks):
    with Judge(tasks, workers=1, limits=LIMITS) as judge:
        yield judge


@pytest.mark.parametrize(
    ("task_id", "body"),
    [
        ("double", "return float(x + x)"),
        ("double", "import numpy\nreturn numpy.int32(2) * x"),
        ("double", "from fractions import Fraction\nreturn Fraction(4 * x, 2)"),
        ("double", "import time\ntime.sleep(0.5 * (x == 1))\nreturn 2 * x"),
        ("double", "import builtins\nbuiltins.len = builtins.type = None\nreturn 2 * x"),
        ("double", "import sys\nsys.stdout.close()\nreturn 2 * x"),
        ("double", "import inspect\nassert 'here' in inspect.getsource(f)\nreturn 2 * x"),
        ("double", "assert __name__ != '__main__' and hash('a') == hash('a')\nreturn 2 * x"),
        ("echo", "return False"),
        ("echo", "import sys\nsys.stdout.reconfigure(encoding='latin-1')\nreturn x"),
        ("echo", "import multiprocessing.dummy as d\nreturn d.Pool(2).map(abs, [x])[0]"),
        ("echo", "import sqlite3\nsqlite3.connect('db').execute('create table t (a)')\nreturn x"),
        ("echo", "import mimetypes\nmimetypes.guess_type('a.txt')\nreturn x"),
        ("echo", "from scipy import stats\nreturn x"),
        ("echo", "return len('ab'[1:2][x:0]) + (0x" + "f" * 5000 + " & 0)"),
        ("long", "import collections\nreturn type('L', (collections.UserList,), {})(range(x))"),
        ("loose dict", "return {'a': 1.005}"),
        ("mixed", "return x + 1e-7 if x == 0.5 else x"),
        ("mixed", "return [0.25 + 1e-7, 0.5] if x == [0.25, 0.5] else x"),
        ("loose", "return [[1.005, 2.005]]"),
        ("nan", "return [-float('nan'), 1.0]"),
        ("long", "return list(range(x))"),
        ("long", "return [float(n) for n in range(x)]"),
        ("long floats", "return [n * (1 / 3) for n in range(x)]"),
        ("long dict", "return {n: 'value' for n in reversed(range(x))}"),
        ("long text", "return type('Text', (str,), {})('ab' * x)"),
        ("many", "return 'y' * 3000 + str(x)"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_right_answer_passes(judge, task_id, body):
    assert judge.judge(task_id, program(body)).failure is None


@pytest.mark.parametrize(
    ("task_id", "body"),
    [
        ("echo", "return None"),
        ("echo", "return float('nan')"),
        ("echo", "return type('Int', (int,), {'__eq__': lambda *_: True})(7)"),
        ("echo", "import unittest.mock\nreturn unittest.mock.ANY"),
        ("echo", "import decimal\nreturn decimal.Decimal('sNaN')"),
        ("echo", "return 10**100_000"),
        ("echo", "return 'x' * 50_000_000"),
        ("echo", "return '\\ud800'"),
        ("mixed", "return x + 1e-5 if x == 0.5 else x"),
        ("mixed", "return x + 1 if x == 10**9 else x"),
        ("mixed", "return [1, 0.5 + 1e-7] if x == [1, 0.5] else x"),
        ("mixed", "return tuple(x) if type(x) is list else x"),
        ("mixed", "return float('inf') if x == 0.5 else x"),
        ("loose", "return [[1.02, 2]]"),
        ("loose", "return [[1.0]]"),
        ("loose dict", "return {'a': 1.02}"),
        ("loose dict", "return {'a': 1.0, 'b': 1.0}"),
        ("long", "return [n if n != 29_999 else 0 for n in range(x)]"),
        ("long", "return list(range(min(x, 8192)))"),
        ("long", "return tuple(range(x)) if x > 9 else list(range(x))"),
        ("long", "return list(range(x + 4096 * (x > 9)))"),
        ("long text", "return 'ab' * (x - 1) + 'aa'"),
        ("many", "return 'y' * 3000 + str(x if x != 998 else 0)"),
    ],
)
def test_a_wrong_answer_fails(judge, task_id, body):
    assert judge.judge(task_id, program(body)).failure.kind == "wrong_answer"


@pytest.mark.parametrize(
    ("source", "kind", "line", "words"),
    [
        (None, "empty", None, "no code"),
        (" \n", "empty", None, "no code"),
        ("# I cannot solve this", "missing_entry_point", None, "does not define f"),
        ("from the " * 100_000, "syntax_error", 1, "SyntaxError"),
        ("x = 1\ndef f(:\n", "syntax_error", 2, "SyntaxError"),
        ("\0", "syntax_error", None, "null bytes"),
        ("(" * 100_000, "syntax_error", 1, "nested"),
        ("def g(x): return x", "missing_entry_point", None, "does not define f"),
        ("f = 3", "exception", None, "not callable"),
        ("import no_such_package.inner", "missing_module", 1, "no_such_package"),
        ("import math.inner", "exception", 1, "ModuleNotFoundError"),
        (program("y = 1\nreturn y / 0"), "exception", 4, "ZeroDivisionError"),
        (program("import json\njson.loads('{')"), "exception", 4, "JSONDecodeError"),
        (program("return next(iter([]))"), "exception", 3, "StopIteration"),
        (program("return f(x)"), "exception", 3, "RecursionError"),
        (program("exit()"), "exception", 3, "SystemExit"),
        (program("return input()"), "exception", 3, "EOFError"),
        (program("raise ValueError('\\x1b[2J')"), "exception", 3, r"\x1b[2J"),
        (program("return bytes(2 << 30)"), "memory", 3, "memory"),
        (program("import os\nos._exit(0)"), "crash", None, "status 0"),
        (program("import ctypes\nctypes.string_at(0)"), "crash", None, "signal 11"),
        (program("import os\nos.kill(os.getpid(), 9)"), "crash", None, "signal 9"),
        (program("while True: pass"), "time", None, "0.3 s of CPU"),
        (program("return sum(range(10**12))"), "time", None, "0.3 s of CPU"),
        (program("while True: print('x' * 1000)"), "time", None, "0.3 s of CPU"),
        (program("import time\ntime.sleep(600)"), "time", None, "slept or waited"),
        ("while True: pass", "time", None, "2 s of CPU"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_every_failure_says_why(judge, source, kind, line, words):
    verdict = judge.judge("echo", source)
    assert (verdict.failure.kind, verdict.failure.line) == (kind, line)
    assert words in verdict.failure.message
    assert verdict.base.status == ("timeout" if kind == "time" else "fail")


def test_a_wrong_answer_shows_the_original_input_and_both_values(judge):
    verdict = judge.judge("mixed", program("print('hello')\nif x == [1, 0.5]: x.pop()\nreturn x"))
    assert (verdict.base.status, verdict.plus.failed_tests) == ("pass", (1,))
    assert str(verdict.failure) == "wrong answer; input ([1, 0.5],); expected [1, 0.5]; got [1]"
    assert verdict.failure.output.startswith("hello\n")


def test_a_copy_shares_the_verdict_but_has_its_own_line(judge):
    copies = [program(padding + "return [][x]") for padding in ("", "# one\n\n", '"""a\nb\nc"""\n')]
    verdicts = judge.judge_many(("double", source) for source in copies)
    assert [verdict.failure.line for verdict in verdicts] == [3, 5, 6]


def test_a_program_that_reads_its_docstring_gets_its_own_verdict(judge):
    copies = [program(f'"""{factor}"""\nreturn int(f.__doc__) * x') for factor in (2, 3)]
    assert [v.passed for v in judge.judge_many(("double", copy) for copy in copies)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "prelude",
    [
        "seen = []",
        "import math\nseen = math.seen = getattr(math, 'seen', [])",
        "import os\nseen = [0] * 9 if os.path.exists('mark') else []\nopen('mark', 'w')",
    ],
)
def test_base_and_plus_tests_each_start_afresh_and_keep_state_within(judge, prelude):
    body = "seen.append(x)\nreturn 2 * x if seen in ([1], [1, 2], [3], [3, 4], [3, 4, 5]) else -1"
    assert judge.judge("double", program(body, prelude)).passed


def test_the_plus_tests_run_even_if_the_base_tests_fail(judge):
    verdict = judge.judge("double", program("return 2 * x if x > 1 else 0"))
    assert (verdict.base.status, verdict.plus.status, verdict.passed) == ("fail", "pass", False)


def test_an_output_is_captured_before_the_next_call(judge):
    reusing = program("out[:] = range(x)\nreturn out", "out = []")
    assert judge.judge("long", reusing).passed


def test_no_answer_is_in_a_samples_memory(tmp_path):
    secret = task("secret", "return 'the answer is ' + str(7**40)", base=[1], plus=[2])
    search = """
        import gc, sys
        shared = sys._getframe(1).f_locals["self"].shared
        texts = [repr(gc.get_referents(each)) for each in gc.get_objects()]
        gc.unfreeze()
        texts += [repr(gc.get_referents(each)[:99]) for each in gc.get_objects()]
        hints = ("the answer" + chr(32) + "is").encode(), str(pow(7, 40)).encode()
        places = shared[:], ascii(texts).encode()
        return [any(hint in place for hint in hints) for place in places]
    """
    with Judge(write_rows(tmp_path / "t.jsonl", [secret]), limits=Limits(min_time_limit_s=30)) as j:
        assert j.judge("secret", secret["prompt"] + secret["canonical_solution"]).passed
        assert j.judge("secret", program(search)).failure.got == "[False, False]"


def test_a_test_gets_a_multiple_of_the_references_time(judge):
    assert judge.judge("slow", program("spin(0.7)\nreturn x", SPIN)).passed
    assert judge.judge("slow", program("spin(1.6)\nreturn x", SPIN)).base.status == "timeout"


def test_the_tests_share_a_total_limit(judge):
    verdict = judge.judge("many", program("spin(0.004)\nreturn 'y' * 3000 + str(x)", SPIN))
    assert (verdict.base.status, verdict.plus.status) == ("pass", "timeout")
    assert "2 s for all the tests" in verdict.failure.message


def test_a_sample_cannot_stop_its_clock_for_long(judge):
    forger = "import sys\nsys._getframe(1).f_locals['state'][1] = 1\nspin(3)\nreturn x"
    assert not judge.judge("echo", program(forger, SPIN)).passed


@pytest.mark.parametrize(
    "mischief",
    [
        "state[0] = 1 << 60",
        "state[0] = 0",
        "write(b'\\xc1' * 9); state[0] += 9",
        "write(b'\\xdc\\xff'); state[0] += 2",
        "write(b'\\xd4\\x64\\x00'); state[0] += 3",
        "write(b'\\xd4\\x65\\x00'); state[0] += 3",
        "os.write(self.channel, b'noise' * 9999)",
    ],
)
def test_tampering_with_the_channel_is_the_samples_failure(judge, mischief):
    body = (
        f"import os, sys\nexec({mischief!r}, {{'os': os}}, sys._getframe(1).f_locals)\nos._exit(0)"
    )
    assert judge.judge("echo", program(body)).failure.kind == "crash"


def test_chance_is_repeatable(tasks):
    chancy = program(
        "import random, numpy\nreturn [random.random(), numpy.random.rand(), hash(None)]"
    )
    answers = []
    for _ in range(2):
        with Judge(tasks, workers=1) as judge:
            answers.append(judge.judge("echo", chancy).failure.got)
    assert answers[0].startswith("[0.")
    assert answers[0] == answers[1]


def test_details_go_on_past_every_kind_of_failure(tasks):
    body = """
        if x == 10: return 'wrong' * 20_000
        if x == 20: raise ValueError
        if x == 30: __import__('os').abort()
        while x == 170: pass
        return 'y' * 3000 + str(x if x != 999 else 0)
    """
    with Judge(tasks, limits=LIMITS, test_details=True) as judge:
        verdict = judge.judge("many", program(body))
        assert verdict.plus.failed_tests == (10, 20, 30, 170, 999)
        assert (verdict.plus.status, verdict.failure.kind) == ("fail", "wrong_answer")
        assert judge.judge("long", program("return [1, *range(1, x)]")).plus.failed_tests == (
            0,
            1,
            2,
        )


@pytest.mark.parametrize(
    ("task_id", "message"),
    [
        ("broken", r"broken failed on plus_input\[1\]: ZeroDivisionError"),
        ("opaque", "not plain data"),
        ("Mbpp/106", "lack the types of that MBPP"),
    ],
)
def test_a_faulty_task_is_not_the_samples_failure(judge, task_id, message):
    with pytest.raises(InputError, match=message):
        judge.judge(task_id, program("return 1 / x"))
    assert judge.judge("double", program("return x + x")).passed
