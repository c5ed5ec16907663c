"""What a run makes of mishaps that real processes cannot be brought to at will."""

import os
import platform
from concurrent.futures import Future
from contextlib import closing, suppress
from itertools import islice
from types import SimpleNamespace

import pytest
from distributed import Client
from msgspec import msgpack
from msgspec.structs import replace
from support.commands import ROOT, steelyard, steelyard_json, wait_until
from support.programs import ECHO, write_benchmark, write_suite
from support.tasks import needs_linux
from support.team import own_port

from steelyard.cluster import certificates, crew, host
from steelyard.cluster.connection import Connection, WorkerLost
from steelyard.cluster.messages import Inquiry, Interim, Member, Order, Outcome, Survey
from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.core.release import VERSION
from steelyard.engine import trial_run
from steelyard.engine.dispatch import Unit
from steelyard.engine.errands import holder_of
from steelyard.engine.plan import Plan
from steelyard.engine.wire import Job, Kind
from steelyard.engine.workers import workers_for
from steelyard.store import evaluations
from steelyard.store.database import Database
from steelyard.store.home import Home

FACTS = {"steelyard": VERSION, "interpreter": f"CPython {platform.python_version()}"}


def settled(result):
    future = Future()
    (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
    return future


class Scripted:
    """A cluster of one worker. Each order gets the next interim and the next end."""

    topic, trouble = "", None

    def __init__(self, *script, holder="w/1"):
        self.members = {"tls://w": Member("tls://w", "w", "cpu", 1)}
        self.interims, self._script, self._holder = {}, iter(script), holder

    def refresh(self):
        pass

    def survey(self, address, inquiry):
        return (
            settled(Survey("w", "life", self._holder, FACTS, [], None))
            if self._holder
            else Future()
        )

    def submit(self, order, addresses, priority):
        self.interims[order.ticket], end = next(self._script)
        for each in self.interims[order.ticket], end:
            if isinstance(each, Outcome):
                each.life = "life"
        return settled(end)


class Noting(Unit):
    def __init__(self):
        self.notes = []

    def encode(self):
        return b""

    def noted(self, content):
        self.notes.append(content)

    def limits(self):
        return [None]


def started(connection, *, patient=True, worker=None):
    workers = crew.DaskCrew(connection, {}, None, patient=patient, worker=worker)
    unit = Noting()
    return workers, unit, workers.dispatch(Job("", b""), [unit]).events()


def ends(batches):
    return [event[1:] for events in batches for event in events]


def test_an_answer_never_gets_the_score_of_another_attempt():
    first = Outcome([(0, Kind.NOTE, b"a")], attempt="1")
    again = Outcome([(0, Kind.NOTE, b"b"), (0, Kind.RESULT, b"score of b")], attempt="2")
    resent = Outcome([(0, Kind.RESULT, b"score of a")], attempt="3")
    _, unit, batches = started(Scripted((first, again), (None, resent)))
    assert (ends(batches), unit.notes) == ([(Kind.RESULT, b"score of a")], [b"a"])


def test_a_trial_that_ended_before_its_worker_died_is_not_blamed():
    begun, done = Outcome(doing="unit"), Outcome([(0, Kind.RESULT, b"score")])
    script = [(interim, WorkerLost()) for interim in (None, None, begun, done)]
    assert ends(started(Scripted(*script))[2]) == [(Kind.RESULT, b"score")]


def test_a_trial_is_not_blamed_if_its_worker_dies_before_its_artifacts_arrive(home):
    connection = Connection(f"tls://127.0.0.1:{own_port()}", None, Home())
    connection.interims["t"] = None
    ended = Outcome([(0, Kind.RESULT, b"never whole")], outputs={"0" * 64: None})
    for said in Outcome(doing="unit"), ended:
        connection._hear((0, {"message": msgpack.encode(Interim("t", said))}))
    connection.close()
    lost = [(interim, WorkerLost()) for interim in (None, None, *[connection.interims["t"]] * 2)]
    done = None, Outcome([(0, Kind.RESULT, b"score")])
    assert ends(started(Scripted(*lost, done))[2]) == [(Kind.RESULT, b"score")]


def test_a_suspect_gives_one_answer_at_a_time_so_that_no_other_repeat_is_blamed(tmp_path, home):
    example = ROOT / "examples/numbers/doubling.py"
    steelyard("run", f"{example}:benchmark", f"--candidate={example}:by_ratio", "--parallel=1")
    with Database(Home()) as database:
        with database.reading() as connection:
            (stored,) = evaluations.newest(connection, 1)
        plan = replace(Plan.from_text(stored.plan), repeats=3)
        with workers_for(database, plan, 1) as workers:
            run = trial_run.TrialRun(database, stored.key, plan, workers, None)
            unit = trial_run._Unit(run, range(3), [None] * 3)
            ends(workers.dispatch(unit.job(run.scoring, apart=True), [unit]).events())
    assert [trial for trial, _ in run.unsaved_answers] == [0]


def test_a_setup_that_keeps_killing_its_worker_is_never_a_score():
    setting_up = Outcome(doing="setup")
    script = [(interim, WorkerLost()) for interim in (None, None, setting_up, setting_up)]
    with pytest.raises(PlatformError, match="setup killed its worker"):
        ends(started(Scripted(*script))[2])


def test_results_that_cannot_be_kept_are_not_run_again_in_silence():
    away, done = Outage("The storage is away."), Outcome([(0, Kind.RESULT, b"")])
    workers, _, batches = started(Scripted((None, away), (None, done)))
    assert "Trials have to run again. The storage is away." in [workers.waiting for _ in batches]
    assert workers.waiting is None


def test_a_worker_that_cannot_be_reached_is_named(monkeypatch):
    monkeypatch.setattr(crew, "_SURVEY_S", 0)
    monkeypatch.setattr(crew, "_PATIENCE_S", 0)
    with pytest.raises(PlatformError, match="gets no answer from w at tls://w"):
        ends(islice(started(Scripted(holder=None), patient=False)[2], 5))


def test_a_missing_package_is_reported_even_if_the_worker_is_being_asked_again(monkeypatch):
    monkeypatch.setattr(crew, "_SURVEY_AGAIN_S", -1)  # as when an answer takes longer than that
    monkeypatch.setattr(crew, "_SURVEY_S", 0)
    connection, answers = Scripted(), [settled(Survey("w", "life", "w/1", FACTS, ["rare"], None))]
    connection.survey = lambda *_: answers.pop() if answers else Future()
    inquiries = {"cpu": Inquiry(["rare"], None)}
    with pytest.raises(InputError, match="w lacks the package rare"):
        crew.DaskCrew(connection, inquiries, None, patient=True, worker=None).check()


def test_a_call_on_a_client_that_has_given_up_its_scheduler_is_an_outage(home, monkeypatch):
    async def unwatched(connection):
        client = Client(connection.address, asynchronous=True, set_as_default=False, timeout=0.01)
        with suppress(OSError):
            await client
        await client.close()
        connection._client = client

    monkeypatch.setattr(Connection, "_watch", unwatched)
    with closing(Connection(f"tcp://127.0.0.1:{own_port()}", None, Home())) as connection:
        connection._watching.result()
        order = Order("run", "topic", Job("", b""), [], [], "ticket", False, [])
        calls = connection.submit(order, [], 0), connection.survey("tls://w", Inquiry([], None))
        assert [type(each.exception()) for each in calls] == [Outage, Outage]


def test_a_worker_that_comes_back_without_its_builds_gets_no_trial(tmp_path):
    built, same, wiped = (holder_of("w", Home(tmp_path / name)) for name in "aab")
    assert built == same
    workers, _, batches = started(Scripted(holder=wiped), worker=built)
    assert ends(islice(batches, 3)) == []
    assert "If it has lost them" in workers.waiting


def test_a_run_whose_own_worker_is_away_gives_way_to_those_that_wait(monkeypatch):
    monkeypatch.setattr(crew, "_GIVE_WAY_S", 0)
    workers, _, batches = started(Scripted(), worker="other/1")
    assert ends(islice(batches, 3)) == []
    workers.is_in_the_way = lambda: True
    with pytest.raises(crew.GaveWay, match="other/1 has this run's builds"):
        next(batches)


def test_a_worker_that_stays_up_keeps_freeing_old_artifacts(home, monkeypatch):
    monkeypatch.setattr(host, "_TIDY_INTERVAL_S", 0.01)
    monkeypatch.setattr(host, "_FREE_INTERVAL_S", 0)
    host.Host(SimpleNamespace(state=SimpleNamespace(nthreads=0)), "w")
    outputs = Home(home / "worker").outputs
    fresh = outputs.path(outputs.put(b"fresh"))
    for content in b"old", b"older":
        os.utime(old := outputs.path(outputs.put(content)), (0, 0))
        wait_until(lambda old=old: not old.exists())
    assert fresh.exists()


@pytest.mark.parametrize(("content", "cause"), [(b"x", "no PEM certificate"), (b"\xff", "UTF-8")])
def test_a_file_that_is_no_certificate_is_named(tmp_path, content, cause):
    (tmp_path / "ca.pem").write_bytes(content)
    with pytest.raises(InputError, match=f"ca.pem.*{cause}"):
        certificates.read(tmp_path, "client")


@needs_linux
def test_a_suites_evaluation_is_resumed_only_where_its_builds_are(tmp_path, home):
    write_benchmark(suite := write_suite(tmp_path / "suite"), "a", {"right": ECHO})
    steelyard_json("programs", "run", f"--suite={suite}", "--mode=quick")
    with Database(Home()) as database, database.writing() as connection:
        (stored,) = evaluations.newest(connection, 1)
        plan = replace(Plan.from_text(stored.plan), on_cluster=True).to_text()
        evaluations.set_columns(connection, stored.key, plan=plan, state="incomplete")
    said = steelyard("benchmark", "resume", stored.evaluation.id, status=2).stderr
    assert "began on a cluster" in said
