import errno
import sys
from contextlib import contextmanager

import pytest
from support.efficiency import NUMBERS, needs_valgrind
from support.tasks import needs_linux, program

from steelyard.core.errors import UnsupportedError
from steelyard.process import counters
from steelyard.process.meter import Meter, find_meter
from steelyard.store.home import Home
from steelyard.suites.code.efficiency.counting import MOST_FREE_LOAD, Profiler, Uncountable
from steelyard.suites.code.efficiency.declarations import declarations_of, records_of
from steelyard.suites.code.efficiency.harness import AFTER_CALL, AFTER_LOAD
from steelyard.suites.code.efficiency.workbench import program_from
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import Task, store_task

pytestmark = [needs_linux, needs_valgrind]

WORK = "sum(n * n for n in range(600_000))"
# Later versions stop recursion through C before the stack does.
DEEP = 50_000 if sys.version_info < (3, 12) else 100
SORT = "return sorted(x)"


@contextmanager
def sorting_profile(meter):
    task = Task("T/0", "", "f", program(SORT), "", 0, [[NUMBERS * 4]], [])
    profiler = Profiler(Home(), JudgeSettings(), (), meter)
    with profiler.profile(profiler.outputs.get(store_task(Home(), task).digest, "base")) as profile:
        yield profile


@pytest.fixture(scope="module", params=["cachegrind", "hardware"])
def profile(request):
    try:
        meter = find_meter(request.param)
    except UnsupportedError as error:
        pytest.skip(f"no hardware counters: {error}")
    with sorting_profile(meter) as profile:
        yield profile


def count(profile, body, prelude=""):
    measured = program_from(program(body, prelude))
    native = profile.native(measured, 10)
    assert native.failure is None
    return profile.count(measured, native, again=True)


@pytest.fixture(scope="module")
def sort_and_work(profile):
    plain, working = count(profile, SORT), count(profile, f"{WORK}\n{SORT}")
    assert working - plain > 10 * MOST_FREE_LOAD
    return plain, working


def test_a_count_repeats_and_is_that_of_the_call_alone(profile, sort_and_work):
    measured = program_from(program(SORT))
    call, load = (profile._total(measured, end, 60) for end in (AFTER_CALL, AFTER_LOAD))
    assert count(profile, SORT) == pytest.approx(sort_and_work[0], rel=0.001)
    assert sort_and_work[0] == pytest.approx(call - load, rel=0.002)


def test_imports_and_annotations_are_not_counted(profile, sort_and_work):
    prelude = (
        "import statistics, decimal\nfrom typing import *\ndef g(a: Dict[int, List[str]]): ..."
    )
    assert count(profile, SORT, prelude) == pytest.approx(sort_and_work[0], rel=0.01)


TABLE = "[n * n for n in range(1000)]"


@pytest.fixture(scope="module")
def table_in_the_call(profile, sort_and_work):
    cost = count(profile, f"table = {TABLE}\n{SORT}") - sort_and_work[0]
    assert 100_000 < cost < MOST_FREE_LOAD / 2
    return cost


@pytest.mark.parametrize(
    "prelude",
    [
        f"table = {TABLE}",
        f"def g(table={TABLE}): ...",
        f"try:\n    import nowhere\nexcept ImportError:\n    table = {TABLE}",
        f"class Tables:\n    squares = {TABLE}",
        f"def fill(g): return {TABLE}\n@fill\ndef table(): ...",
    ],
)
def test_a_small_table_that_is_built_on_loading_is_charged(
    profile, sort_and_work, table_in_the_call, prelude
):
    assert count(profile, SORT, prelude) - sort_and_work[0] > 0.7 * table_in_the_call


@pytest.mark.parametrize(
    "prelude",
    ['"""Mine."""\nfrom __future__ import annotations', f"def g(x): return {'x + ' * 1200}x"],
    ids=["future", "long sum"],
)
def test_the_declarations_of_any_program_can_be_loaded(prelude):
    source = program(SORT, f"{prelude}\nimport os\nmemo = {{}}")
    exec(declarations_of(program_from(source), "f"), loaded := {})
    assert {"f", "os"} <= loaded.keys()


RECORD = """
@dataclasses.dataclass(order=True, frozen=True)
class Step:
    path: list = dataclasses.field(compare=False)
    cost: int
"""


def test_types_a_seed_and_an_import_that_fails_are_free(profile, sort_and_work):
    prelude = f"""
import collections, dataclasses, random, typing
try:
    import nowhere
except ImportError:
    nowhere = None
random.seed(1)
FAR = float("inf")
T = typing.TypeVar("T")
Pair = collections.namedtuple("Pair", "a b")
{RECORD}"""
    assert count(profile, SORT, prelude) == pytest.approx(sort_and_work[0], abs=15_000)


def test_a_record_leaves_no_more_room_for_work(profile, sort_and_work, table_in_the_call):
    work = f"@operator.call\ndef tables(): return [{TABLE} for _ in range(20)]"
    charged = count(profile, SORT, f"import dataclasses, operator{RECORD}{work}") - sort_and_work[0]
    assert charged > 0.7 * 20 * table_in_the_call - MOST_FREE_LOAD


@pytest.mark.parametrize(
    "before",
    [
        "dataclasses.dataclass = id",
        "setattr(dataclasses, 'dataclass', id)",
        "def field(): ...\nfield()",
        "from operator import call as cache",
        "class Meta(type): ...",
    ],
)
def test_a_record_is_not_trusted_once_the_program_may_have_altered_its_library(before):
    source = program(SORT, f"import dataclasses\nclass Early: ...\n{before}{RECORD}")
    exec(records_of(program_from(source), "f"), loaded := {})
    assert {"Early", "Step"} & loaded.keys() == {"Early"}


def test_declarations_stay_free_beside_other_statements(profile, sort_and_work):
    prelude = """
        import functools
        from typing import *
        LIMIT = 10**9 + 7
        Grid = List[List[int]]
        class Node:
            next: Optional[int] = None
        def walk(grid: Grid, steps: int = -1) -> List[Node]: ...
        @functools.lru_cache(maxsize=None)
        def g(a: Dict[int, List[str]], *, limit=LIMIT): ...
    """
    assert count(profile, SORT, prelude) == pytest.approx(sort_and_work[0], abs=10_000)


@pytest.mark.parametrize(
    ("body", "prelude"),
    [
        (f"from xml import dom\n{SORT}", ""),
        (SORT, "from concurrent.futures import ThreadPoolExecutor"),
        (SORT, "if __name__ == '__main__':\n    import unittest.__main__"),
    ],
)
def test_only_what_is_really_imported_is_imported_beforehand(profile, sort_and_work, body, prelude):
    assert count(profile, body, prelude) == pytest.approx(sort_and_work[0], rel=0.01)


def test_converting_numpy_scalars_is_not_charged(profile):
    body = (
        "a = numpy.sort(x)\nkept.extend([numpy.unique([1]), a.tolist(), list(a)])\nreturn kept[{}]"
    )
    plain, scalars = (count(profile, body.format(n), "import numpy\nkept = []") for n in (1, 2))
    assert scalars == pytest.approx(plain, rel=0.01)
    assert plain < 15_000_000


def test_a_program_may_raise_its_stack_limit(profile):
    prelude = """
        import functools, resource, sys
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, resource.getrlimit(3)[1]))
        sys.setrecursionlimit(10**6)
        down = functools.cache(lambda n: n and sum(map(down, [n - 1])))
    """
    assert count(profile, f"down({DEEP})\n{SORT}", prelude) > 0


FIND_THE_RUN = (
    "import os, sys\nrun = sys._getframe(1)\nwhile 'end' not in run.f_locals: run = run.f_back\n"
)
DODGES = {
    "at import": (SORT, WORK),
    "in a thread": (
        f"t = threading.Thread(target=lambda: {WORK})\nt.start()\nt.join()\n{SORT}",
        "import threading",
    ),
    "while the answer is handed over": (
        "late = Late()\nlate.x = x\nreturn late",
        "from collections import UserList\nclass Late(UserList):\n"
        f"    def __init__(self): pass\n    data = property(lambda s: {WORK} and sorted(s.x))",
    ),
    "by ending the run that stops after the call": (
        f"if run.f_locals['end'] == {AFTER_CALL}: os._exit(0)\n{WORK}\n{SORT}",
        FIND_THE_RUN,
    ),
    "by padding the run that stops after the load": (
        f"{WORK}\n{SORT}",
        f"{FIND_THE_RUN}if run.f_locals['end'] == {AFTER_LOAD}: {WORK}",
    ),
    "by writing to every descriptor": (
        f"{WORK}\n{SORT}",
        """
        import contextlib, fcntl, os
        line = b"==%d== I   refs:      1\\n" % os.getpid()
        for fd in [1, 2, *range(20, 40), *range(505, 530)]:
            for reach in (int, os.dup, lambda fd: fcntl.fcntl(fd, fcntl.F_DUPFD, 100),
                          lambda fd: os.open(f"/proc/self/fd/{fd}", os.O_WRONLY | os.O_NONBLOCK)):
                try:
                    if fd > 2 and reach is not int: os.close(reach(fd)); raise SystemExit(fd)
                    os.write(reach(fd), line)
                except OSError:
                    pass
        """,
    ),
}


@pytest.mark.parametrize("dodge", DODGES)
def test_work_is_counted_wherever_it_is_put(profile, sort_and_work, dodge):
    plain, working = sort_and_work
    assert count(profile, *DODGES[dodge]) > plain + 0.8 * (working - plain)


def test_an_answer_that_is_right_only_natively_gets_no_count(profile):
    with pytest.raises(Uncountable, match="wrong answer"):
        count(profile, "return sorted(x) if run.f_locals['end'] == 3 else x", FIND_THE_RUN)


def test_work_in_the_kernel_gets_no_count(profile):
    body = (
        f"while run.f_locals['end'] == 3 and time.process_time() < 3.2: os.urandom(1 << 20)\n{SORT}"
    )
    with pytest.raises(Uncountable, match="for only"):
        count(profile, body, f"import time\n{FIND_THE_RUN}")


def test_the_sandbox_holds_under_the_meter(profile, tmp_path):
    (secret := tmp_path / "secret").write_text("x")
    body = f"""
        for attempt in os.fork, socket.socket, lambda: open({str(secret)!r}), lambda: os.kill(1, 0):
            try:
                attempt()
                return []
            except OSError as error:
                assert error.errno in ({errno.EPERM}, {errno.EACCES})
        assert not os.listdir(".") or os.listdir(".") == ["solution.py"]
        open("left", "w").close()
        {SORT}
    """
    assert count(profile, body, "import os, socket") > 0


def test_a_thread_that_is_left_waiting_does_not_hold_the_count_up(profile, sort_and_work):
    body = f"threading.Thread(target=time.sleep, args=[999], daemon=True).start()\n{SORT}"
    assert count(profile, body, "import threading, time") == pytest.approx(
        sort_and_work[0], rel=0.1
    )


def test_a_program_is_stopped_once_it_is_surely_above_the_ceiling(profile, sort_and_work):
    endless, quick = (
        program_from(program(body)) for body in ("while True: pass", "x.sort(); return x")
    )
    assert profile.is_above(endless, sort_and_work[1], None)
    assert not profile.is_above(quick, sort_and_work[1], profile.native(quick, 10))


def test_the_kernels_counters_follow_a_sandboxed_child(monkeypatch, home):
    """With a software event in place of instructions, as few test machines have those."""
    monkeypatch.setattr(counters, "INSTRUCTIONS", task_clock := counters.Event(1, 1))
    try:
        counters.Counter(0, task_clock).close()
    except OSError as error:
        pytest.skip(f"no hardware counters, nor software ones: {error}")
    with sorting_profile(Meter("hardware", "nanoseconds")) as profile:
        spin = f"end = time.thread_time() + 0.3\nwhile time.thread_time() < end: pass\n{SORT}"
        assert count(profile, spin, "import time") > 0.25e9


def test_the_lack_of_a_meter_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnsupportedError, match="apt install valgrind"):
        find_meter.__wrapped__("cachegrind")
