"""Opens the database, SQLite or PostgreSQL, at today's schema, and gives transactions on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError, OperationalError
from sqlalchemy.exc import TimeoutError as NoConnectionFree

from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.store import schema
from steelyard.store.home import Home
from steelyard.store.locks import locked

_BUSY_TIMEOUT_S = 120
# A reader sees one moment, and writers take turns. SQLite cannot wait to upgrade a reader.
_BEGIN_READING = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
}
_BEGIN_WRITING = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(1937007980)",
}


class Database:
    """Several processes may have it open at once. Readers never wait for a writer."""

    def __init__(self, home: Home, url: str | None = None) -> None:
        self.home = home
        self.before_writing: Callable[[Connection], None] = lambda connection: None
        """It may raise, to keep a transaction from writing."""
        self.engine = _engine_for(url or URL.create("sqlite", database=str(home.database)))
        with locked(home.locks / "schema"):
            self._prepare()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction(_BEGIN_READING) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._transaction(_BEGIN_WRITING) as connection:
            self.before_writing(connection)
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _transaction(self, begin: dict[str, str]) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin[self.engine.name])
                yield connection
        except IntegrityError:
            raise
        except NoConnectionFree:
            raise Outage("The database has no connection free. Try again.") from None
        except DBAPIError as error:
            raise self._fault(error) from None

    def _fault(self, error: DBAPIError) -> Exception:
        cause = str(error.orig).strip().partition("\n")[0]
        if isinstance(error, DataError):
            return InputError(f"The store cannot hold that value: {cause}.")
        if self.engine.name == "sqlite":
            return PlatformError(
                f"The store {self.engine.url.database} cannot be used: {cause}. "
                "Check that its disk has room, or set STEELYARD_HOME to another folder."
            )
        is_away = isinstance(error, OperationalError) or error.connection_invalidated
        return (Outage if is_away else PlatformError)(f"The database cannot be used: {cause}.")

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


def _engine_for(given: str | URL) -> Engine:
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        if "@" in (url.host or ""):  # the error from connecting would quote part of the password
            raise InputError("The database's URL has a second @. In a password, write it as %40.")
        settings = {"connect_timeout": 5, "client_encoding": "utf8", "tcp_user_timeout": 60_000}
        url = url.set(drivername="postgresql+psycopg")
        try:
            return create_engine(
                url, connect_args=settings, pool_size=10, max_overflow=70, pool_pre_ping=True
            )
        except ArgumentError as error:
            raise InputError(f"The database's URL cannot be used: {error}.") from None
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("The database must be given as postgresql://HOST/NAME or sqlite:///FILE.")
    waiting = {"timeout": _BUSY_TIMEOUT_S, "isolation_level": None}
    engine = create_engine(url, connect_args=waiting, max_overflow=-1)
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: Any, _: object) -> None:
    for pragma in "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON":
        connection.execute(f"PRAGMA {pragma}")


def insert_rows(connection: Connection, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Rows in the order of the table's columns. One whose key is there already is passed over.

    This is twice as fast as having SQLAlchemy bind each.
    """
    if batch := list(rows):
        mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        names = ", ".join(f'"{column.name}"' for column in table.c)
        marks = ", ".join([mark] * len(table.c))
        statement = f"INSERT INTO {table.name} ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        connection.exec_driver_sql(statement, batch)
