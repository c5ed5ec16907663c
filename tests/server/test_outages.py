"""Parts of a team's stack are killed in mid-run."""

import pytest
from sqlalchemy import text
from support.commands import steelyard, steelyard_json, wait_until
from support.jobs import SCORING
from support.tasks import needs_linux
from support.team import Team, postgres

from steelyard.core.errors import InputError, Outage
from steelyard.server.claim import Claim
from steelyard.store.database import Database
from steelyard.store.home import Home

pytestmark = needs_linux

JOBS = """
import os, time

def benchmark_of(size, evaluator=score):
    items = [Item(id=f"i{n}", input=n, reference=2 * n) for n in range(size)]
    return Benchmark(name="b", dataset=Dataset("d", items), evaluator=evaluator, reducer=reduce)

def steady(x):
    time.sleep(0.015)
    while not os.path.exists(f"{FOLDER}/part-{x // 140}"):
        time.sleep(0.02)
    return 2 * x

def stalling(x):
    time.sleep(600 * (x == 8))
    return 2 * x

def double(x): return 2 * x

def deadly(x):
    if x == 3: os.kill(os.getppid(), 9)
    return 2 * x

def deadly_score(request):
    if request.item.id == "i0": os.kill(os.getppid(), 9)
    return score(request)

many, few, one = benchmark_of(600), benchmark_of(8), benchmark_of(1, deadly_score)
untimed = benchmark_of(9)  # its items start in their order, as none is known to be slow
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    (folder / "jobs.py").write_text(f"{SCORING}\nFOLDER = {str(folder)!r}\n{JOBS}")
    with (
        postgres() as database,
        Team(folder, f"--database={(url := database.database('t'))}") as team,
    ):
        team.database_url = url
        team.database, team.cpu = database, team.worker("cpu-1", "--slots=2")
        yield team


@pytest.fixture(autouse=True)
def _leaves_nothing_running(team):
    yield
    team.cancel_all()


def run(team, benchmark, candidate, *flags, command=steelyard_json, **options):
    named = f"jobs.py:{benchmark}", f"--candidate=jobs.py:{candidate}"
    return command("run", *named, f"--config={team.config}", *flags, cwd=team.folder, **options)


def test_no_trial_is_lost_or_counted_twice_whatever_is_killed(team):
    evaluation = run(team, "many", "steady", "--detach")["evaluation"]

    def trials():
        page = team.http.get("/api/evaluations/trials", params={"evaluation": evaluation}).json()
        return {number: answer for number, answer, score in page if score}

    def restarted(part):
        part.kill()
        part.start()

    outages = [
        lambda: restarted(team.cpu),
        lambda: team.server.node().kill(),  # the scheduler
        lambda: restarted(team.server),
        lambda: restarted(team.database),
    ]
    finished = {}
    # The items are let through in parts, so that no run can end before all its outages.
    for part, kill in enumerate(outages):
        (team.folder / f"part-{part}").touch()
        wait_until(lambda: team.progress(evaluation).get("finished", 0) > len(finished) + 40, 60)
        finished.update(trials())
        assert len(finished) < 600
        kill()
    (team.folder / "part-4").touch()
    wait_until(lambda: team.progress(evaluation).get("state", "running") != "running", 60)
    status = steelyard_json("benchmark", "status", evaluation, f"--config={team.config}")
    assert (status["summary"]["metrics"], status["outcomes"]) == ({"rate": 1}, {"answered": 600})
    # An answer holds its own timings, so one that ran again would differ.
    assert finished.items() <= trials().items()
    with Database(Home(), team.database_url) as second, pytest.raises(InputError, match="Another"):
        Claim(second)


def test_a_server_that_lost_its_database_to_another_writes_no_more(team):
    url = team.database.database("contested")
    cut_off = (
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        "WHERE datname = 'contested' AND query LIKE '%pg_try_advisory_lock(%' "
        "AND pid <> pg_backend_pid()"
    )
    with Database(Home(), url) as first, Database(Home(), url) as second, Claim(first) as claim:
        with second.reading() as connection:
            connection.execute(text(cut_off))
        with Claim(second), pytest.raises(Outage, match="Another server"), first.writing():
            pass
        assert claim.is_lost


def test_two_servers_cannot_share_an_sqlite_file(tmp_path):
    first, second = (Database(Home(tmp_path / name), f"sqlite:///{tmp_path}/db") for name in "ab")
    with first, second, Claim(first), pytest.raises(InputError, match="Another server"):
        Claim(second)


def test_a_slow_trial_holds_back_no_finished_one_of_its_batch(team):
    evaluation = run(team, "untimed", "stalling", "--detach")["evaluation"]
    wait_until(lambda: team.progress(evaluation)["finished"] == 8, 60)


def test_a_trial_that_keeps_killing_its_worker_is_a_named_failure_of_its_own(team):
    result = run(team, "few", "deadly")
    assert result["summary"]["evidence"] == ["answered"] * 3 + ["crash"] + ["answered"] * 4
    asked = "benchmark", "evidence", result["evaluation"], "--item=i3", f"--config={team.config}"
    (trial,) = steelyard_json(*asked)["trials"]
    assert trial["candidate"]["error"]["message"].startswith("killed its worker")


def test_an_evaluator_that_keeps_killing_its_worker_is_never_a_score(team):
    said = run(team, "one", "double", command=steelyard, status=3).stderr
    assert "The evaluator deadly_score killed its worker" in said
