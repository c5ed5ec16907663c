"""One server to a database. Two would both run its unfinished evaluations."""

import secrets
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import Connection, func, select

from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.store.database import Database
from steelyard.store.locks import locked

_SERVER_LOCK = 1937007981
_CHECK_INTERVAL_S = 1.0
_KEEPALIVE = {"idle": "15", "interval": "5"}
"""Or PostgreSQL would keep the lock of a machine that has lost its power for two hours."""
_TAKEN = "Another server is using that database. Stop it, or give another --database."


class Claim(ExitStack):
    """PostgreSQL drops a lock with its connection, so every write first makes sure of it."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self.is_lost = False
        """Whether another server took the database while this one was cut off from it."""
        self._database, self._mark = database, secrets.randbits(62) | 1 << 62
        self._held: Connection | None = None
        self._renewing, self._ended = threading.Lock(), threading.Event()
        if database.engine.name == "sqlite":
            path = Path(database.engine.url.database or "").resolve()
            is_ours = self.enter_context(locked(Path(f"{path}-server"), wait=False))
        else:
            is_ours, database.before_writing = self._take(), self._require
            self.callback(self._let_go)
        if not is_ours:
            self.close()
            raise InputError(_TAKEN)
        self.callback(self._ended.set)

    def keep(self) -> None:
        """Returns once it is lost or closed."""
        while not self.is_lost and not self._ended.wait(_CHECK_INTERVAL_S):
            if self._held:
                with suppress(PlatformError), self._database.reading() as connection:
                    self._require(connection)

    def _require(self, connection: Connection) -> None:
        with self._renewing:
            # Only this server's connection holds the mark, and only beside the lock.
            is_dropped = connection.scalar(
                select(func.pg_try_advisory_xact_lock_shared(self._mark))
            )
            if is_dropped and not self.is_lost:
                self.is_lost = not self._take()
        if self.is_lost:
            raise Outage(_TAKEN)

    def _take(self) -> bool:
        self._let_go()
        self._mark += 1  # transactions that found the last one free are still holding it
        self._held = self._database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        for name, seconds in _KEEPALIVE.items():
            self._held.execute(select(func.set_config(f"tcp_keepalives_{name}", seconds, False)))
        both = func.pg_try_advisory_lock(_SERVER_LOCK), func.pg_try_advisory_lock(self._mark)
        return all(self._held.execute(select(*both)).one())

    def _let_go(self) -> None:
        if self._held and not self._held.closed:
            self._held.invalidate()
            self._held.close()
