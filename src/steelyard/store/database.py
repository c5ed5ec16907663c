"""Opens the database, at today's schema, and gives transactions on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, select
from sqlalchemy.exc import DatabaseError, IntegrityError

from steelyard.core.errors import PlatformError
from steelyard.store import schema
from steelyard.store.home import Home
from steelyard.store.locks import locked

_BUSY_TIMEOUT_S = 120


class Database:
    """Several processes may have it open at once. Readers never wait for a writer."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._engine = create_engine(
            URL.create("sqlite", database=str(home.database)),
            connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        with locked(home.locks / "schema"):
            self._prepare()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # The write lock is taken at once: SQLite cannot wait to upgrade a reader.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise PlatformError(
                f"The store {self.home.database} cannot be used: {error.orig}. "
                "Check that its disk has room, or set STEELYARD_HOME to another folder."
            ) from None

    def _prepare(self) -> None:
        with self.reading() as connection:
            created = inspect(connection).has_table(schema.revision.name)
            if created and connection.scalar(select(schema.revision)) == schema.REVISION:
                return
        with self.writing() as connection:
            if created:
                from steelyard.store.migrations import upgrade

                upgrade(connection)
            else:
                schema.metadata.create_all(connection, checkfirst=False)
                connection.execute(schema.revision.insert(), {"version_num": schema.REVISION})


def _configure(connection: Any, _: object) -> None:
    for pragma in "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON":
        connection.execute(f"PRAGMA {pragma}")


def insert_rows(connection: Connection, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Rows in the order of the table's columns. Twice as fast as having SQLAlchemy bind each."""
    if batch := list(rows):
        connection.exec_driver_sql(str(table.insert().compile(connection)), batch)
