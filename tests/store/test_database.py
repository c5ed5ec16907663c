import os
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from steelyard.core.errors import InputError, PlatformError
from steelyard.store import schema, versions
from steelyard.store.database import Database
from steelyard.store.home import Home


def execute(home, statement):
    with closing(sqlite3.connect(home.database)) as connection, connection:
        connection.execute(statement)


def test_the_migrations_arrive_at_todays_schema(home):
    execute(Home(), "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    with Database(Home()) as database, database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_a_store_from_a_newer_release_is_refused(home):
    Database(Home()).close()
    execute(Home(), "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer Steelyard"):
        Database(Home())


def test_a_damaged_database_gives_a_message(home):
    Home().database.write_bytes(b"not a database" * 100)
    with pytest.raises(PlatformError, match="cannot be used"):
        Database(Home())


def test_a_number_is_bound_to_its_content(home):
    with Database(Home()) as database, database.writing() as connection:
        numbers = [versions.publish(connection, "dataset", "d", c, "{}").number for c in "abab"]
    assert numbers == [1, 2, 1, 2]


def test_a_damaged_artifact_is_never_served(home):
    artifacts = Home().artifacts
    digest = artifacts.put(b"right")
    artifacts.path(digest).write_bytes(b"wrong")
    with pytest.raises(PlatformError, match="damaged"):
        artifacts.get(digest)
    assert artifacts.get(artifacts.put(b"right")) == b"right"


def test_what_a_killed_process_was_writing_is_swept_a_day_later(home):
    artifacts = Home().artifacts
    whole = artifacts.path(artifacts.put(b"whole"))
    stale, fresh = (whole.with_name(f".x.{mark * 8}.partial") for mark in "ab")
    for path in stale, fresh:
        path.touch()
    for path in whole, stale, home / "swept":
        os.utime(path, (0, 0))
    Home()
    assert set(whole.parent.iterdir()) == {whole, fresh}


@pytest.mark.parametrize("kept", [0, 10, -1])
def test_a_cache_entry_that_is_cut_short_is_computed_again(home, kept):
    cache = Home().cache
    cache.put("key", b"old" * 100)
    (path,) = home.glob("cache/*/key")
    path.write_bytes(path.read_bytes()[:kept])
    assert cache.get_or_compute("key", lambda: b"new", lambda _: True) == b"new"
