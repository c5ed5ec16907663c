"""Functions that cannot be imported: from scripts, notebooks and closures."""

import functools
import json
import os
import subprocess
import sys
import textwrap

import pytest
from jupyter_client.manager import start_new_kernel
from pydantic import BaseModel
from support.commands import steelyard_json
from support.jobs import DOUBLE, SCORING, doubling
from support.scripts import run_script

from steelyard import Dataset, Item, evaluate

BENCHMARK = """
benchmark = Benchmark(
    name="doubling",
    dataset=Dataset(name="numbers", items=[Item(id=n, input=n, reference=2 * n) for n in (1, 2)]),
    evaluator=score, reducer=reduce, metrics=[Metric("rate", "higher", "right")],
)
"""
SHOW = """
def show(candidate):
    evaluation = evaluate(benchmark, candidate, workers=1)
    rate = evaluation.summary.metrics["rate"]
    print(evaluation.candidate.number, evaluation.benchmark.number, rate)
"""
RIGHT, THEN_WRONG = ["1 1 1.0"], ["1 1 1.0", "2 1 0.0"]


def script(tmp_path, body, *, status=0, first="", **environment):
    text = first + SCORING + BENCHMARK + SHOW + textwrap.dedent(body)
    printed = run_script(tmp_path, text, status=status, **environment)
    return printed if status else printed.splitlines()


SCRIPTS = {
    "a variable that a loop changes": (
        """
        def f(x): return factor * x
        for factor in 2, 3, 2: show(f)
        """,
        THEN_WRONG + RIGHT,
    ),
    "a default that was bound earlier": (
        """
        k = 2
        def f(x, k=k): return k * x
        k = 3
        show(f)
        """,
        RIGHT,
    ),
    "a closure": (
        """
        def times(k):
            def f(x: int) -> int: return k * x
            return f
        show(times(2)); show(times(3))
        """,
        THEN_WRONG,
    ),
    "lambdas on one line": (
        """
        for f in (lambda x: x + x, lambda x: x + 9): show(f)
        """,
        THEN_WRONG,
    ),
    "a partial": (
        """
        from functools import partial
        def f(x: int, k): return k * x
        show(partial(f, k=2)); show(partial(f, k=3))
        """,
        THEN_WRONG,
    ),
    "a fitted object": (
        """
        import numpy as np
        class Model:
            def __call__(self, x: int): return int(self.w.sum()) * x
        model = Model(); model.w = np.ones(2); show(model); model.w = np.ones(3); show(model)
        """,
        THEN_WRONG,
    ),
    "a class attribute": (
        """
        class Config: k = 1
        def f(x): return Config.k * x
        for Config.k in 2, 3: show(f)
        """,
        THEN_WRONG,
    ),
    "a class attribute that a method changes": (
        """
        class Config:
            k = 1
            @classmethod
            def tune(cls, k): cls.k = k
        def f(x): return Config.k * x
        for k in 2, 3: Config.tune(k); show(f)
        """,
        THEN_WRONG,
    ),
    "a table filled in a loop": (
        """
        table = {}
        for n in range(3): table[n] = 2 * n
        def f(x): return table[x]
        show(f)
        """,
        RIGHT,
    ),
    "models, enums and patterns": (
        """
        import enum, re
        from pydantic import BaseModel
        class Unit(enum.Enum): TWO = 2
        class Config(BaseModel): unit: Unit
        config = Config(unit=2); digits = re.compile('[0-9]')
        def f(x): return config.unit.value * int(digits.match(str(x))[0])
        show(f)
        """,
        RIGHT,
    ),
    "the script's own decorator": (
        """
        import functools
        steps = []
        def step(g):
            steps.append(g)
            @functools.wraps(g)
            def wrapper(*a): return g(*a)
            return wrapper
        @step
        def twice(x: int): return 2 * x
        @step
        def f(x: int): return steps[0](x) * len(steps) // 2
        show(f)
        """,
        RIGHT,
    ),
    "a library's decorators": (
        """
        import functools
        @functools.singledispatch
        def g(x): return 0
        @g.register
        def _(x: int): return 2 * x
        @functools.cache
        def h(x): return g(x)
        def load(): return h
        @program(setup=load)
        def f(x, loaded): return loaded(x)
        show(f)
        """,
        RIGHT,
    ),
    "mutual recursion and subclasses": (
        """
        class Base:
            def make(self): return Derived()
        class Derived(Base): k = 2
        def f(x): return g(x) if x else 0
        def g(x): return Base().make().k + f(x - 1)
        show(f)
        """,
        RIGHT,
    ),
    "something that cannot be copied": (
        """
        import threading
        lock = threading.Lock()
        def f(x):
            with lock: return 2 * x
        assert f(1) == 2 and repr(lock)
        show(f)
        lock.acquire()
        """,
        RIGHT,
    ),
    "a connection that the script has only asked things of": (
        """
        import sqlite3
        def other(x): return db.execute("select 3").fetchone()[0] * x
        def f(x): return db.execute("select 2").fetchone()[0] * x * len(SECRET) // 8
        if __name__ == "__main__":
            db = sqlite3.connect(":memory:")
            rows = db.execute("select 1").fetchall()
            assert db is not None and other(1) == 3
            for SECRET in ["treasure"]: show(f)
        """,
        RIGHT,
    ),
    "a limit that only a candidate needs": (
        """
        import sys
        def down(n): return n and down(n - 1)
        def f(x): return 2 * x * (down(3000) == 0)
        show(f); sys.setrecursionlimit(5000); show(f)
        """,
        ["1 1 0.0", "2 1 1.0"],
    ),
    "definitions inside main": (
        """
        def main():
            k = 2
            def f(x): return k + f(x - 1) if x else 0
            show(f)
        if __name__ == '__main__': main()
        """,
        RIGHT,
    ),
    "a closure that counts, and names that only look global": (
        """
        n = error = (each for each in [])
        for _ in 1, 2: n = error = (each for each in [])
        def counting(calls):
            def f(x):
                nonlocal calls
                calls += 1
                try: return sum(x for n in range(2)) * bool(calls)
                except KeyError as error: return error
            return f
        show(counting(0))
        """,
        RIGHT,
    ),
    "settings of Python and of packages": (
        """
        import numpy as np, string, sys
        from logging import *
        from decimal import Decimal, getcontext
        def prepare(): sys.setrecursionlimit(5000); np.seterr(divide="raise"); string.digits = "2"
        def down(n): return n and down(n - 1)
        lastResort.level = 7
        def f(x):
            assert down(3000) == 0 and np.geterr()["divide"] == "raise"
            assert __import__("logging").lastResort.level == 7
            return x * int(string.digits) * (Decimal(1) / 3 == Decimal("0.333"))
        prepare()
        for getcontext().prec in 3, 4: show(f)
        """,
        THEN_WRONG,
    ),
    "a variable of an imported module": (
        """
        from pathlib import Path
        Path(__file__).with_name('model.py').write_text('K = 1\\ndef f(x): return K * x')
        import model
        for k in 2, 3:
            model.K = k
            show(model.f)
        """,
        THEN_WRONG,
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_publishes_what_its_function_is_now(tmp_path, home, name):
    body, expected = SCRIPTS[name]
    assert script(tmp_path, body) == expected


MODEL = """
class Model:
    k = 0
    def fit(self, k): self.k = k
model, FACTOR, OPTIONS = Model(), 1, {"k": 1}
def configure(k):
    global FACTOR
    FACTOR = k
def set_option(k): OPTIONS.update(k=k)
def predict(x): return (model.k or FACTOR * OPTIONS["k"]) * x
"""


@pytest.mark.parametrize(
    "change", ["model.fit(k)", "ml.model.k = k", "configure(k)", "set_option(k)"]
)
def test_what_a_script_does_to_its_own_modules_is_published(tmp_path, home, change):
    (tmp_path / "ml.py").write_text(MODEL)
    body = f"""
        import ml
        from ml import *
        def main():
            for k in 2, 3: {change}; show(predict)
        main()
    """
    assert script(tmp_path, body) == THEN_WRONG


def test_postponed_annotations(tmp_path, home):
    body = """
        from pydantic import BaseModel, RootModel
        def f(x: Number) -> int: return 2 * x.root
        class Number(RootModel[int]): pass
        show(f)
    """
    assert script(tmp_path, body, first="from __future__ import annotations\n") == RIGHT


def stores_the_secret(home):
    return any(b"sk-123456789" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "reading",
    [
        'api_key = os.environ["MY_KEY"]\n        config = {"api_key": api_key}',
        'api_key = open(__file__ + ".key").read()\n        config = {"api_key": api_key}',
        'with open(__file__ + ".key") as file: config = {"api_key": file.read()}',
    ],
)
def test_a_secret_from_the_environment_or_a_file_is_not_stored(tmp_path, home, reading):
    (tmp_path / "script.py.key").write_text("sk-123456789")
    body = f"""
        import os
        {reading}
        header = "Bearer " + config["api_key"]
        raw = header.encode()
        def f(x): return 2 * x * (len(header) == len(raw) == 19)
        show(f)
    """
    environment = {"MY_KEY": "sk-123456789"} if "environ" in reading else {}
    assert script(tmp_path, body, **environment) == RIGHT
    assert not stores_the_secret(home)


def test_a_secret_that_a_worker_cannot_read_again_is_refused(tmp_path, home):
    body = """
        import string, sys
        def attempt(f):
            try: show(f)
            except Exception as error: print(error)
        def read(): return "sk-" + "123456789"
        def main(api_key): attempt(lambda x: api_key)
        main(read())
        sys.argv.append(read())
        password = sys.argv[1]
        attempt(lambda x: password)
        secret = read()
        url = "?key=" + secret
        url += "&k=2"
        attempt(lambda x: url)
        string.api_key = read()
        attempt(lambda x: string.api_key)
    """
    assert ["is never stored" in line for line in script(tmp_path, body)] == [True] * 4
    assert not stores_the_secret(home)


def test_what_cannot_be_published_is_named(tmp_path, home):
    body = "for _ in 1, 2: stream = (n for n in [2])\ndef f(x): return next(stream) * x\nshow(f)"
    assert "uses `stream`, which is or holds a generator" in script(tmp_path, body, status=1)


def test_a_value_that_cannot_be_copied_is_never_run_as_it_first_was(tmp_path, home):
    changes = [
        "loss = model.fit(2)",
        "print(end=model.fit(2))",
        "train()",
        "tune(model)",
        "Trainer().run()",
        "part = model.part(); part.fit(2)",
        "options['k'] = 2",
        "ask(2)",
        "rows = ask('create table t (k)')",
        "for run in [main]: run()",
    ]
    body = """
        import threading
        class Model:
            def __init__(self, options): self.lock, self.k = threading.Lock(), options["k"]
            def fit(self, k): self.k = k
            def part(self): return self
        class Trainer:
            def run(self): model.fit(2)
        def train(): model.fit(2)
        def tune(given): given.k = 2
        def main(): model.fit(2); show(f)
        def ask(k=None): return model.fit(k) if k else model.part().k
        def f(x): return ask() * x
        options = {"k": 0}
    """
    cells = [SCORING + BENCHMARK + SHOW + textwrap.dedent(body)]
    for change in changes:
        cells += ["model = Model(options)", f"{change}\nshow(f)"]
    shown = notebook(
        tmp_path, [*cells, "model = Model(options)", "model", "model.k", "f(1)", "show(f)"]
    )
    assert shown.count("may have changed it since it was made") == len(changes)
    assert shown.endswith("1 1 1.0\n")


def test_a_traceback_has_the_scripts_own_lines(tmp_path, home):
    body = """
        def broken(request):
            return 1 / 0
        faulty = Benchmark(name="b", dataset=benchmark.dataset, evaluator=broken, reducer=reduce)
        evaluate(faulty, abs)
    """
    printed = script(tmp_path, body, status=1)
    line = (tmp_path / "script.py").read_text().splitlines().index("    return 1 / 0") + 1
    assert f'script.py", line {line}, in broken\n    return 1 / 0' in printed


@pytest.mark.parametrize("first", ["", "import math\nfrom steelyard import ItemResult, Summary\n"])
def test_a_script_and_the_command_publish_the_same_benchmark(tmp_path, home, first):
    assert (
        script(tmp_path, DOUBLE + "if __name__ == '__main__': show(double)", first=first) == RIGHT
    )
    path = tmp_path / "script.py"
    assert (
        steelyard_json("run", f"{path}:benchmark", "--candidate", "double@1")["benchmark"]
        == "doubling@1"
    )


def test_code_given_to_python_itself(home):
    command = [sys.executable, "-c", SCORING + BENCHMARK + SHOW + DOUBLE + "show(double)"]
    assert subprocess.check_output(command, text=True).splitlines() == RIGHT


def test_definitions_inside_a_function_of_a_module(module):
    class Request(BaseModel):
        n: int

    class Wrapped(BaseModel):
        inner: Request

    def scaled(request: Wrapped, factor) -> int:
        return factor * json.loads(str(request.inner.n))

    dataset = Dataset("wrapped", [Item("a", {"inner": {"n": 4}}, 8)])
    benchmark = doubling(module(SCORING), dataset=dataset)
    assert evaluate(benchmark, functools.partial(scaled, factor=2)).summary.metrics == {"rate": 1}


def test_a_notebook(tmp_path, home):
    cells = [
        SCORING + BENCHMARK + SHOW,
        "%time offset = 0\nfrom pydantic import RootModel",
        "class Number(RootModel[int]):\n    def scaled(self): return 2 * self.root",
        "def f(x: Number): return x.scaled() + offset",
        "this cell never ran",
        "show(f)",
        "class Number(RootModel[int]):\n    def scaled(self): return 3 * self.root",
        "def f(x: Number): return x.scaled() + offset",
        "show(f)",
        "compare('f@1', 'f@2')",
    ]
    assert "1 1 1.0\n2 1 0.0\nf@1 -> f@2 on doubling@1" in notebook(tmp_path, cells)


def notebook(tmp_path, cells):
    shown = []

    def keep(message):
        content = message["content"]
        text = content.get("text") or content.get("evalue")
        shown.append(text or content.get("data", {}).get("text/plain", ""))

    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    manager, client = start_new_kernel(cwd=tmp_path, env=environment)
    try:
        for cell in cells:
            client.execute_interactive(cell, output_hook=keep, timeout=60, stop_on_error=False)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    return "".join(shown)
