"""The store's code does the same on SQLite and on a real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from support.team import postgres

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer, Evaluation, Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.versions import Version
from steelyard.store import catalogue, evaluations, schema, tokens, trials, versions
from steelyard.store.database import Database
from steelyard.store.home import Home

NUMBERS = count()
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module", params=["SQLite", "PostgreSQL"])
def opening(request, tmp_path_factory):
    """Opens a new, empty database."""
    home = Home(tmp_path_factory.mktemp("store"))
    if request.param == "SQLite":
        yield lambda: Database(home, f"sqlite:///{home.folder}/{next(NUMBERS)}.db")
        return
    with postgres() as server:
        yield lambda: Database(home, server.database(f"store{next(NUMBERS)}"))


@pytest.fixture(scope="module")
def database(opening):
    with opening() as database:
        yield database


def added(connection, benchmark="b"):
    parts = {"benchmark": benchmark, "dataset": "d", "candidate": "c"}
    named = {part: Version(name, 1, "digest") for part, name in parts.items()}
    evaluation = Evaluation(
        id=f"e{next(NUMBERS):05}", state="running", trials=3, created="", **named
    )
    return evaluations.add(connection, evaluation, "{}", None)


def test_the_migrations_arrive_at_todays_schema(opening):
    with opening() as first, first.writing() as connection:
        schema.metadata.drop_all(connection)
        schema.revision.create(connection)
    url = first.engine.url.render_as_string(hide_password=False)
    with Database(first.home, url) as database, database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


@settings(max_examples=50)
@given(VALUES, st.floats(0, 1e300), st.integers(0, 2**62))
def test_a_trial_comes_back_as_it_went_in(database, value, seconds, memory):
    answer = Answer(to_json(value), None, None, seconds, 0.1, memory, 5, 6, 1e-9, "gpu-1")
    score = Score("é ✓", '{"m":1}', to_json(value), None, seconds, "cpu-1")
    with database.writing() as connection:
        key = added(connection).key
        trials.add_answers(connection, key, [(1, answer)])
        trials.add_scores(connection, key, [(1, score)])
    with database.reading() as connection:
        assert list(trials.all_trials(connection, key)) == [(1, answer, score)]
    assert from_json(answer.value) == value


def test_a_trial_that_arrives_twice_counts_once(database):
    with database.writing() as connection:
        key = added(connection).key
        for outcome in "first", "second":
            trials.add_scores(connection, key, [(0, Score(outcome, "{}", "{}"))])
        assert trials.progress(connection, key) == {"first": 1}


def test_writers_take_turns_over_version_numbers(database):
    def publish(content):
        with database.writing() as connection:
            return versions.publish(connection, "dataset", "busy", str(content), "{}").number

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(publish, range(24))) == list(range(1, 25))


def test_a_reader_sees_one_moment(database):
    with database.reading() as reader:
        before = catalogue.count(reader)
        with database.writing() as writer:
            added(writer)
        assert catalogue.count(reader) == before


def test_searching_ignores_case_and_takes_wildcards_as_text(database):
    with database.writing() as connection:
        key = added(connection).key
        trials.add_answers(connection, key, enumerate(map(Answer, ['"100% Sure"', '"1000 sure"'])))
        assert trials.mentioning(connection, key, "0% sure") == [0]
        assert trials.answer_starts(connection, key, [1], 3) == {1: ('"10', None)}


def test_deleting_an_evaluation_takes_its_trials_and_changes_the_stamp(database):
    with database.writing() as connection:
        stored = added(connection, "stamped")
        trials.add_answers(connection, stored.key, [(0, Answer("1"))])
        evaluations.complete(connection, stored.key, '{"metrics":{"m":2}}', None, "table")
        assert catalogue.stamp(connection, stored.evaluation.benchmark) == (1, stored.key)
        assert catalogue.briefs(connection, 1)[0].metrics == {"m": 2}
        evaluations.delete(connection, stored.key)
        assert catalogue.stamp(connection, stored.evaluation.benchmark) == (0, 0)
        assert trials.count_answered(connection, stored.key) == 0


def test_a_token_is_kept_only_as_its_digest(database):
    with database.writing() as connection:
        secret = tokens.create(connection, "ann", "publish")
        assert secret not in str(connection.execute(schema.tokens.select()).all())
        assert tokens.with_digest(connection, tokens.digest_of(secret)).state == "valid"
        with pytest.raises(InputError, match="already"):
            tokens.create(connection, "ann", "read")
        tokens.revoke(connection, "ann")
        assert tokens.with_digest(connection, tokens.digest_of(secret)).state == "revoked"


@pytest.mark.parametrize("rest", ["hun@ter2@127.0.0.1:9/x", "hunter2@127.0.0.1/x?port=z"])
def test_a_malformed_url_is_refused_without_its_password(tmp_path, rest):
    with pytest.raises(InputError, match="database's URL") as refusal:
        Database(Home(tmp_path), f"postgresql://user:{rest}")
    assert "ter2" not in str(refusal.value)
