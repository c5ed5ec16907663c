import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from support.commands import descendants, read_each, still_running, wait_until, write_rows
from support.tasks import needs_linux, program, task

from steelyard import InputError, Judge, Limits, PlatformError

pytestmark = needs_linux

SLEEPER = program("import time\ntime.sleep(1.5 * (x == 1))\nreturn 2 * x")


@pytest.fixture
def tasks(tmp_path):
    return write_rows(tmp_path / "tasks.jsonl", [task("Task/7")])


def numbered(number):
    return program(f"unused = {number}\nreturn {2 + number % 2} * x")


def started_by(judge_creation):
    before = set(descendants(os.getpid()))
    judge = judge_creation()
    assert judge.judge(7, numbered(0)).passed
    return judge, lambda: [p for p in descendants(os.getpid()) if p not in before]


def test_threads_share_warm_workers(tasks):
    judge, processes = started_by(lambda: Judge(tasks, workers=2))
    with judge, ThreadPoolExecutor(8) as threads:
        singles = threads.map(lambda n: judge.judge("task_7", numbered(n)), range(100))
        batches = threads.map(
            lambda start: judge.judge_many((7, numbered(n)) for n in range(start, start + 50)),
            range(100, 300, 50),
        )
        verdicts = [*singles, *(verdict for batch in batches for verdict in batch)]
        assert [verdict.passed for verdict in verdicts] == [True, False] * 150
        started = processes()
        assert list(read_each(started, psutil.Process.ppid).values()).count(os.getpid()) == 2
    wait_until(lambda: not still_running(started))


def test_workers_outlive_the_thread_that_started_them(tasks):
    with Judge(tasks, workers=1) as judge:
        thread = threading.Thread(target=judge.judge, args=(7, numbered(0)))
        thread.start()
        thread.join()
        workers = psutil.Process().children()
        assert judge.judge(7, numbered(2)).passed
        assert psutil.Process().children() == workers


def test_nothing_leaks_over_many_samples(tasks):
    judge, processes = started_by(lambda: Judge(tasks, workers=1))
    with judge:
        worker, server = processes()[:2]
        before = (worker.num_fds(), server.num_fds())
        judge.judge_many((7, numbered(n)) for n in range(500))
        assert (worker.num_fds(), server.num_fds()) == before
        assert len(processes()) <= 4


@pytest.mark.parametrize("victim", ["worker", "fork server"])
def test_a_fault_of_ours_raises_and_the_judge_recovers(tasks, victim):
    judge, processes = started_by(lambda: Judge(tasks, workers=1))
    with judge:
        threading.Timer(0.5, processes()[victim != "worker"].kill).start()
        with pytest.raises(PlatformError):
            judge.judge(7, SLEEPER)
        assert judge.judge(7, SLEEPER).passed


@pytest.mark.parametrize("delay_s", [None, 0.5])
def test_a_sample_killed_from_outside_gets_another_try(tasks, delay_s):
    judge, processes = started_by(lambda: Judge(tasks, workers=1))
    with judge:
        ready_child = still_running(processes())[-1]
        ready_child.kill() if delay_s is None else threading.Timer(
            delay_s, ready_child.kill
        ).start()
        assert judge.judge(7, SLEEPER).passed
        assert not judge.judge(7, numbered(1)).passed


def test_closing_ends_a_call_in_another_thread(tasks):
    judge, processes = started_by(lambda: Judge(tasks, limits=Limits(min_time_limit_s=50)))
    started = processes()
    threading.Timer(0.3, judge.close).start()
    with pytest.raises(PlatformError):
        judge.judge(7, program("while True: pass"))
    wait_until(lambda: not still_running(started))
    with pytest.raises(InputError, match="closed"):
        judge.judge(7, numbered(0))


@pytest.mark.parametrize(
    ("pair", "message"),
    [((8, ""), "no task 8"), ((7, b"x"), "Give text"), ((7, "x" * 1_000_001), "over the limit")],
    ids=["task", "type", "size"],
)
def test_a_bad_pair_raises(tasks, pair, message):
    with Judge(tasks) as judge, pytest.raises(InputError, match=message):
        judge.judge_many([(7, numbered(0)), pair])


def test_ids_may_come_from_arrays(tasks):
    with Judge(tasks) as judge:
        assert judge.judge(np.int64(7), numbered(0)).passed
        assert judge.judge(np.str_("Task/7"), np.str_(numbered(2))).passed


def test_an_empty_batch_has_no_verdicts(tasks):
    with Judge(tasks) as judge:
        assert judge.judge_many([]) == []
