from contextlib import closing

import pytest
from support.tasks import needs_linux, program

from steelyard.store.home import Home
from steelyard.suites.code import calls
from steelyard.suites.code.execution import Launcher
from steelyard.suites.code.settings import JudgeSettings

pytestmark = needs_linux


@pytest.fixture(scope="module")
def call():
    sandbox = JudgeSettings().sandbox_for(Home(), ())
    with closing(Launcher()) as launcher:
        yield lambda source, values, limit_s=10: list(
            calls.call_each(launcher, sandbox, source, "f", [[x] for x in values], limit_s)
        )


def test_values_come_back_with_their_types(call):
    values = [None, (1, [2.5]), {"a": {3}}, 10**30, 1j]
    assert call(program("return x"), values) == [(value, None) for value in values]


def test_long_values_come_back_whole(call):
    source = program("return [list(range(50_000)), 'ab' * 2**20, (0,) * 5000, 7][x]")
    got = [each.value for each in call(source, range(4))]
    assert got == [list(range(50_000)), "ab" * 2**20, (0,) * 5000, 7]


def test_calls_go_on_after_each_kind_of_failure(call):
    body = """
        while x == 1: pass
        if x == 2: os._exit(3)
        return object() if x == 3 else 8 // x
    """
    results = call(program(body, "import os"), range(5), limit_s=0.2)
    failures = [(each.failure.kind, each.failure.test) for each in results[:4]]
    assert failures == [("exception", 0), ("time", 1), ("crash", 2), ("wrong_answer", 3)]
    assert results[4] == (2, None)


@pytest.mark.parametrize("value", ["'a' * 300_000", "[1.5] * 100_000"])
def test_a_value_past_the_size_limit_fails_alone(call, monkeypatch, value):
    monkeypatch.setattr(calls, "MAX_VALUE_BYTES", 200_000)
    large, small = call(program(f"return {value} if x else 0"), [1, 0])
    assert "returned more than" in large.failure.message
    assert small == (0, None)


def test_a_program_that_does_not_load_fails_every_call(call):
    failures = [(each.failure.kind, each.failure.test) for each in call("def f(:", [1, 2])]
    assert failures == [("syntax_error", None)] * 2
