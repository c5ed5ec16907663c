"""Chooses where work runs: on this machine, on the saved login's server, or on a Dask cluster."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from steelyard.core.errors import InputError, UnsupportedError
from steelyard.store.home import Home

if TYPE_CHECKING:
    from steelyard.engine.venue import Venue

Place = str | os.PathLike[str] | None


class _Choice(NamedTuple):
    config: Place = None
    scheduler: str | None = None
    certificates: Place = None
    local: bool = False


_chosen = _Choice()


def use(
    *,
    config: Place = None,
    scheduler: str | None = None,
    certificates: Place = None,
    local: bool = False,
) -> None:
    """From now on, work on that login's server, on that Dask cluster, or on this machine.

    With no argument, the saved login decides again.
    """
    global _chosen
    if sum(map(bool, (config, scheduler, local))) > 1:
        raise InputError("--config, --scheduler and --local each say where to run. Give one.")
    _chosen = _Choice(config, scheduler, certificates, local)


def _choice() -> _Choice:
    certificates = _chosen.certificates or os.environ.get("STEELYARD_CERTIFICATES")
    if _chosen.config or _chosen.scheduler or _chosen.local:
        return _chosen._replace(certificates=certificates)
    if scheduler := os.environ.get("STEELYARD_SCHEDULER"):
        return _Choice(scheduler=scheduler, certificates=certificates)
    named = os.environ.get("STEELYARD_CONFIG")
    return _Choice(config=named or (saved_login() if saved_login().exists() else None))


def saved_login() -> Path:
    return Home().folder / "client.json"


def login_file() -> Path | None:
    return as_path(_choice().config)


def scheduler() -> tuple[str | None, Path | None]:
    """Its address, and the folder of its certificates."""
    choice = _choice()
    return choice.scheduler, as_path(choice.certificates)


def is_here() -> bool:
    choice = _choice()
    return not (choice.config or choice.scheduler)


def open_venue() -> "Venue":
    address, certificates = scheduler()
    if address:
        require_extra()
        from steelyard.cluster.venue import ClusterVenue

        return ClusterVenue(Home(), address, certificates)
    if path := login_file():
        from steelyard.server.login import read_login
        from steelyard.server.venue import ServerVenue

        return ServerVenue(read_login(path))
    from steelyard.engine.venue import Venue

    return Venue(Home())


def require_extra() -> None:
    if not all(map(find_spec, ("cryptography", "distributed", "fsspec", "psycopg"))):
        raise UnsupportedError(
            "Servers and clusters need packages that are missing. "
            "In Steelyard's folder, run `pip install '.[server]'`."
        )


def as_path(place: Place) -> Path | None:
    return Path(os.path.expanduser(place)) if place else None
