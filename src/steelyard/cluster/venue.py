"""Runs evaluations on a Dask cluster with no server, and keeps them in the user's own store."""

from functools import cached_property
from pathlib import Path

from dask import config
from distributed import Security

from steelyard.cluster import certificates
from steelyard.cluster.certificates import Credentials, Party
from steelyard.cluster.connection import Connection
from steelyard.cluster.crew import DaskStore
from steelyard.core.errors import InputError, Outage
from steelyard.engine.beginning import RunOptions
from steelyard.engine.venue import Venue
from steelyard.store import evaluations
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home


def over_tls(address: str) -> str:
    scheme, found, rest = address.strip().rstrip("/").rpartition("://")
    if found and scheme.lower() != "tls":
        raise InputError(
            f"Whoever reaches {address} can run code on its workers. Start the cluster with mutual "
            "TLS, and give tls://HOST:PORT. `steelyard certificates FOLDER` makes the files."
        )
    if not rest.rpartition(":")[2].isdigit():
        raise InputError(f"{address!r} is no scheduler's address. Give tls://HOST:PORT.")
    return f"tls://{rest}"


def credentials_for(party: Party, folder: Path | None) -> Credentials | None:
    """None if Dask's own configuration has them."""
    if folder:
        return certificates.read(folder, party)
    if all(config.get(f"distributed.comm.tls.{key}", None) for key in ("ca-file", f"{party}.cert")):
        return None
    raise InputError("A scheduler needs certificates. Name their folder with --certificates.")


class ClusterVenue(Venue):
    is_here = False

    def __init__(self, home: Home, address: str, folder: Path | None) -> None:
        super().__init__(home)
        self._address, self._credentials = over_tls(address), credentials_for("client", folder)

    def resume(self, reference: str, options: RunOptions) -> Stored:
        with self.database.reading() as connection:
            stored = evaluations.find(connection, reference)
        if stored.evaluation.state != "complete":
            self.database.require_same_workers(stored)
        return super().resume(reference, options)

    @cached_property
    def database(self) -> DaskStore:
        security = (
            self._credentials.security() if self._credentials else Security(require_encryption=True)
        )
        connection = Connection(self._address, security, self.home)
        self.callback(connection.close)
        connection.tried.wait()
        if connection.trouble:
            raise Outage(f"The scheduler {self._address} cannot be reached: {connection.trouble}.")
        return self.enter_context(DaskStore(self.home, connection))
