"""What a script has done to its own modules by the time that it evaluates their functions."""

import json
import re
import subprocess
import sys
import textwrap

from support.jobs import SCORING
from support.scripts import run_script

MODEL = """
import numpy as np
K, TABLE, LIMIT, OPTIONS = int("1"), dict(k=1), 1, {"k": 1}
class Net:
    shared = int("1")
    def __init__(self): self.w = np.ones(1)
    def fit(self): self.w[0] = 2
    def value(self): return int(self.w[0])
    @classmethod
    def share(cls): cls.shared = 2
class Trainer:
    def __init__(self, net): self.net = net
    def run(self): self.net.fit()
    def tune(self): TABLE["k"] = 2
def counter():
    k = 1
    def get(): return k
    def put():
        nonlocal k
        k = 2
    return get, put
net, other, third = Net(), Net(), Net()
trainer, bound, nets = Trainer(net), other.value, [third]
get, put = counter()
drawn = Net(); drawn.w = np.random.rand(1)
def nudge(table): table["k"] = 2
def train(): nudge(TABLE)
def configure(_=None):
    global K
    K = 2
def register(_):
    def enter(kind): TABLE["k"] = 2
    return enter
class Base:
    k = 1
    @classmethod
    def tune(cls): cls.k = 2
    def __setitem__(self, key, value): TABLE[key] = value
class Derived(Base): pass
def one(): return 1
def two(): return 2
STAGES = [configure]
def predict(table=dict(k=1), *, named=OPTIONS):
    found = K, TABLE["k"], LIMIT, Net.shared, net.value(), bound(), third.value(), get(), one()
    return [*found, table["k"], named["k"], predict.k, Derived.k, int(drawn.w[0] // 1)]
predict.k = 1
"""
HELPERS = """
def fit(given): given.fit()
def set_limit(config): config.LIMIT = 2
def repeat(step): step()
def fitted(given): return given.fit()
def load(name): return __import__(name)
"""
CHANGES = [
    "helpers.fit(M.net)",
    "helpers.fit(given=M.net)",
    "helpers.fit(*[M.net])",
    "helpers.set_limit(M)",
    "helpers.repeat(M.configure)",
    "helpers.repeat(M.net.fit)",
    "helpers.repeat(lambda: M.train())",
    "M.nudge(M.TABLE)",
    "M.train()",
    "M.Net.share()",
    "M.Net.shared = 2",
    "M.Net.fit(M.net)",
    "M.trainer.run()",
    "M.Trainer(M.net).run()",
    "M.Trainer(None).tune()",
    "M.other.fit()",
    "for each in M.nets: each.fit()",
    "for stage in list(M.STAGES): M.STAGES[0]()",
    "list(map(M.configure, [0]))",
    "numpy.copyto(M.net.w, 2)",
    "weights = M.net.w; weights *= 2",
    "setattr(M, 'K', 2)",
    "vars(M).update(LIMIT=2)",
    "M.__dict__['K'] = 2",
    "M.put()",
    "M.one = M.two",
    "M.predict.k = 2",
    "M.OPTIONS['k'] = 2",
    "import M_overrides",
    "def inner():\n    from M import net as mine\n    mine.fit()\ninner()",
    "from M import net as it; it.fit(); from M import third as it",
    "helpers.load('M').configure()",
    "mock.patch('M.K', 2).start()",
    "def by_default(table=M.TABLE): table['k'] = 2\nby_default()",
    "@M.register('name')\nclass Plugin: pass",
    "M.Derived.tune()",
    "M.Base()['k'] = 2",
    "loss = helpers.fitted(M.drawn)",
]
ECHO = """
from steelyard import *
def score(request): return ItemResult(outcome="seen", evidence=request.candidate.value)
def reduce(request): return Summary(metrics={}, evidence=outcomes(request)[0].result.evidence)
benchmark = Benchmark(
    name="echo", dataset=Dataset("one", [Item("a", 0)]), evaluator=score, reducer=reduce
)
"""


def test_a_worker_sees_each_kind_of_change_as_the_script_does(tmp_path, home):
    names = [f"model{number}" for number in range(len(CHANGES))]
    for name in names:
        (tmp_path / f"{name}.py").write_text(MODEL)
        (tmp_path / f"{name}_overrides.py").write_text(f"import {name}\n{name}.K = 2")
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "echo.py").write_text(ECHO)
    imports, calls = f"import {', '.join(names)}", "".join(f"{n}.predict(), " for n in names)
    (tmp_path / "everything.py").write_text(f"{imports}\ndef candidate(x): return [{calls}]")
    lines = [
        "import echo, everything, helpers, json, numpy, steelyard; from unittest import mock",
        imports,
        *(renamed(change, name) for name, change in zip(names, CHANGES, strict=True)),
        "there = steelyard.evaluate(echo.benchmark, everything.candidate, workers=1)",
        "print(json.dumps([there.summary.evidence, everything.candidate(0)]))",
    ]
    there, here = json.loads(run_script(tmp_path, "\n".join(lines)))
    assert all(2 in each for each in here)
    assert dict(zip(CHANGES, there, strict=True)) == dict(zip(CHANGES, here, strict=True))


def renamed(change, module):
    return re.sub(r"\bM(?![A-Z])", module, change)


UNTOUCHED = """
import functools, logging, re, sqlite3, threading, time, uuid, numpy as np
class Client:
    def __init__(self): self.lock, self.id = threading.Lock(), uuid.uuid4()
    def ask(self, x): return 2 * x
class Learner:
    def fit(self, k): self.k = k
client, learner, log = Client(), Learner(), logging.getLogger("jobs")
LABELS, SIZES, WORD = dict(a=1), [1, 2], re.compile("a")
class Proxy:
    __class__ = property(lambda self: 1 / 0)
    def __getattr__(self, name): return 1 / 0
ROWS, WEIGHTS = [{"n": n} for n in range(1000)], np.ones(5_000_000)
db, proxy, lazy = sqlite3.connect(""), Proxy(), None
STARTED, rng = time.time(), np.random.default_rng()
@functools.cache
def settings(): return {"k": 1}
def count(): return db.execute("select 1").fetchone()[0]
def first(x):
    global lazy
    lazy = lazy or Client()
    assert [ROWS, WEIGHTS, proxy, STARTED, rng, count(), settings()]
    return client.ask(x) * LABELS["a"] * SIZES[0]
def second(x): return client.ask(x)
def learned(x): return learner.k * x
def strict(request):
    log.debug(WORD.match("a"))
    return score(request) if LABELS and SIZES else None
benchmark = Benchmark(
    name="b", dataset=Dataset("d", [Item("a", 1, 2)]), evaluator=strict, reducer=reduce
)
"""


def test_looking_changes_no_version_and_training_changes_only_what_uses_it(tmp_path, home):
    (tmp_path / "jobs.py").write_text(SCORING + UNTOUCHED)
    body = """
        import jobs
        from steelyard import evaluate
        def show(candidate, module=jobs):
            found = evaluate(module.benchmark, candidate, workers=1)
            print(found.candidate, found.benchmark, found.summary.metrics["rate"])
        def describe(given): return f"{given} {type(given)}"
        show(jobs.first)
        names = [name for name in sorted(jobs.LABELS)] + list(jobs.LABELS.items())
        describe(jobs.client), jobs.log.info("hello"), jobs.WORD.match("b"), jobs.SIZES.index(1)
        from jobs import proxy
        seen = [str(row["n"]) for row in jobs.ROWS], jobs.WEIGHTS.sum(), jobs.count(), jobs.first(1)
        seen = jobs.settings(), jobs.STARTED, jobs.rng, jobs.client.ask(1), vars(jobs)
        jobs.learner.fit(2)
        for each in [jobs.first, jobs.second, jobs.learned]: show(each, module=jobs)
        jobs.learner.fit(3)
        show(jobs.learned)
    """
    assert run_script(tmp_path, textwrap.dedent(body)).splitlines() == [
        "first@1 b@1 1.0",
        "first@1 b@1 1.0",
        "second@1 b@1 1.0",
        "learned@1 b@1 1.0",
        "learned@2 b@1 0.0",
    ]


def test_what_was_made_from_a_setting_before_it_changed_stays_as_it_was(tmp_path, home):
    (tmp_path / "config.py").write_text("K = 1")
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "model.py").write_text(
        "import config\nfrom config import K\nTEN = 10 * config.K\n"
        "ONES = [1] * config.K\ndef f(x, k=config.K): return [config.K, K, TEN, ONES, k]"
    )
    body = (
        "import config, echo, importlib, model, steelyard\nimportlib.reload(config).K = 2\n"
        "print(steelyard.evaluate(echo.benchmark, model.f, workers=1).summary.evidence)"
    )
    assert run_script(tmp_path, body) == "[2, 1, 10, [1], 1]\n"


def test_a_changed_value_that_cannot_be_copied_is_refused_from_any_file(tmp_path, home):
    (tmp_path / "jobs.py").write_text(SCORING + UNTOUCHED)
    (tmp_path / "study.py").write_text(
        "import jobs, steelyard\ndef tune(given): given.k = 3\n"
        "def main():\n    tune(jobs.client)\n    steelyard.evaluate(jobs.benchmark, jobs.first)"
    )
    refusal = run_script(tmp_path, "import runpy; runpy.run_module('study')['main']()", status=1)
    assert "may have changed jobs.client, whose value cannot be published" in refusal


GUARDED = """
import functools, sqlite3, threading
KEY_FILE = __file__ + ".key"
class Agent:
    def __init__(self): self.lock, self.steps = threading.Lock(), 0
agent, API_KEY, HEADERS, OPTIONS = Agent(), None, {}, {}
filled, restored, asked = (sqlite3.connect("") for _ in range(3))
@functools.cache
def settings(): return {"k": 1}
def fill(db): cursor = db.cursor(); cursor.execute("create table t (k)")
def ask(query): return asked.execute(query).fetchall()
def log_in():
    global API_KEY
    API_KEY = open(KEY_FILE).read()
def learns(x): agent.steps += x
def queries(x): return ask("select 1")
def reads_filled(x): return filled
def reads_restored(x): return restored
def reads_settings(x): return settings()
def reads_key(x): return API_KEY
def reads_headers(x): return HEADERS
def reads_options(x): return OPTIONS
"""
REFUSED = [
    ("jobs.learns(1)", "learns", "agent"),
    ("rows = jobs.ask('create table t (k)')", "queries", "asked"),
    ("jobs.fill(jobs.filled)", "reads_filled", "filled"),
    ("was = jobs.restored.setlimit(0, 99)", "reads_restored", "restored"),
    ("held = jobs.settings(); held['k'] = 2", "reads_settings", "settings"),
    ("jobs.HEADERS['Authorization'] = 'Bearer ' + read()", "reads_headers", "HEADERS"),
    ("jobs.OPTIONS['token'] = read()", "reads_options", "OPTIONS"),
    ("jobs.log_in()", "reads_key", "API_KEY"),
]


def test_a_change_that_cannot_be_seen_or_stored_is_refused(tmp_path, home):
    (tmp_path / "jobs.py").write_text(GUARDED)
    (tmp_path / "jobs.py.key").write_text("sk-123456789")
    (tmp_path / "echo.py").write_text(ECHO)
    lines = ["import echo, jobs, steelyard", "def read(): return open(jobs.KEY_FILE).read()"]
    for change, candidate, _ in REFUSED:
        lines += [change, f"try: steelyard.evaluate(echo.benchmark, jobs.{candidate}, workers=1)"]
        lines += ["except Exception as error: print(error)"]
    printed = run_script(tmp_path, "\n".join(lines))
    assert re.findall(r"may have changed jobs\.(\w+)", printed) == [name for *_, name in REFUSED]
    assert not any(b"sk-123456789" in f.read_bytes() for f in home.rglob("*") if f.is_file())


def test_what_fixtures_and_earlier_tests_have_changed_is_published(tmp_path, home):
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "model.py").write_text("K, SEEN = 1, []\ndef f(x): return [K, SEEN]")
    (tmp_path / "conftest.py").write_text(
        "import pytest\n@pytest.fixture\ndef two(monkeypatch): monkeypatch.setattr('model.K', 2)"
    )
    (tmp_path / "test_model.py").write_text(
        "import echo, model, steelyard\ndef test_first(): model.SEEN.append(3)\n"
        "def test_second(two):\n"
        "    found = steelyard.evaluate(echo.benchmark, model.f, workers=1)\n"
        "    assert found.summary.evidence == [2, [3]]"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "test_model.py"]
    assert (
        "2 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    )


def test_a_file_is_imported_for_comparison_once_and_only_if_the_script_uses_it(tmp_path, home):
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "model.py").write_text(
        "with open(__file__ + '.log', 'a') as log: log.write('+')\n"
        "TABLE = dict(k=1)\ndef f(x): return TABLE"
    )
    evaluation = (
        "steelyard.evaluate(echo.benchmark, model.f, workers=1)\n"
        "print(len(open(__file__.replace('script.py', 'model.py.log')).read()))\n"
    )
    body = (
        f"import echo, model, steelyard\n{evaluation}" + 2 * f"model.TABLE['k'] += 1\n{evaluation}"
    )
    assert run_script(tmp_path, body).split() == ["2", "4", "5"]
