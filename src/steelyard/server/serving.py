"""`steelyard serve`: the server, with a scheduler of its own."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from starlette.middleware.trustedhost import TrustedHostMiddleware

from steelyard.cluster import certificates
from steelyard.cluster.connection import Connection
from steelyard.cluster.crew import DaskStore
from steelyard.cluster.nodes import SchedulerRole
from steelyard.cluster.supervising import Node, keep_running
from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.server.app import application
from steelyard.server.calls import Admission
from steelyard.server.claim import Claim
from steelyard.server.desk import Desk
from steelyard.server.limits import MAX_CONNECTIONS
from steelyard.server.listening import listen, reserved, serve_on
from steelyard.server.login import Login, in_url, is_loopback, read_login
from steelyard.server.logs import LibraryLog, log
from steelyard.server.runner import Runner
from steelyard.store import tokens
from steelyard.store.home import Home
from steelyard.store.locks import locked

WORKER_CERTIFICATE_DAYS = 30

_EVERYWHERE = ("0.0.0.0", "::")
_UVICORN: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "timeout_keep_alive": 75,
    "limit_concurrency": MAX_CONNECTIONS,
}


class Settings(Struct, frozen=True, kw_only=True):
    folder: Path
    host: str = "127.0.0.1"
    port: int
    database: str | None = None
    artifacts: str | None = None
    tls: tuple[Path, Path] | None = None
    """A certificate and its key."""
    behind_proxy: bool = False
    scheduler_host: str | None = None
    scheduler_port: int = 0
    max_running: int
    """Evaluations at once on the same pools."""
    login_file: Path
    """Where an administrator's login is written."""
    new_token: bool = False
    needs_login: bool = False
    """Make a new token whenever that file holds no valid one."""


class Started(NamedTuple):
    url: str
    secret: str | None
    """An administrator's, if this start made one."""
    desk: Desk


def serve(settings: Settings, announce: Callable[[Started], None]) -> None:
    """Until it is interrupted. Evaluations that are running go on at the next start."""
    is_secure = bool(settings.tls or settings.behind_proxy)
    if not is_secure and not is_loopback(settings.host):
        raise InputError(
            f"On {settings.host}, tokens would cross the network in the clear. Give --tls-cert and "
            "--tls-key, or --behind-proxy if a proxy provides TLS."
        )
    tls = _tls(settings.tls)
    home = _home(settings)
    logging.basicConfig(level=logging.WARNING, handlers=[LibraryLog()])
    with ExitStack() as stack:
        if not stack.enter_context(locked(home.locks / "server", wait=False)):
            raise InputError(f"A server is using {home.folder} already.")
        listener = stack.enter_context(listen(settings.host, settings.port))
        desk, claim = _desk(settings, home, stack)
        app = application(desk, is_secure=is_secure)
        if not is_secure:
            app.add_middleware(
                TrustedHostMiddleware, allowed_hosts=["localhost", in_url(settings.host)]
            )
        host = socket.gethostname() if settings.host in _EVERYWHERE else in_url(settings.host)
        url = f"{'https' if tls else 'http'}://{host}:{listener.getsockname()[1]}"
        secret = _administrator(desk.database, settings, url)
        desk.runner.start()
        announce(Started(url, secret, desk))
        log("listening", url=url)
        serve_on(listener, app, claim.keep, **_UVICORN, **tls)
        if claim.is_lost:
            raise PlatformError(
                "Another server took the database while this one was cut off from it, so this one "
                "has stopped. Unfinished evaluations go on there."
            )


def _tls(files: tuple[Path, Path] | None) -> dict[str, str]:
    if files is None:
        return {}
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(*files)
    except OSError as error:
        raise InputError(
            f"--tls-cert and --tls-key cannot be used: {error}. Give PEM files."
        ) from None
    return {"ssl_certfile": str(files[0]), "ssl_keyfile": str(files[1])}


def _home(settings: Settings) -> Home:
    if settings.artifacts is None:
        return Home(settings.folder)
    from steelyard.store.object_storage import ObjectStorage

    return Home(settings.folder, ObjectStorage(settings.artifacts))


def _desk(settings: Settings, home: Home, stack: ExitStack) -> tuple[Desk, Claim]:
    certificates.create(folder := home.folder / "server" / "certificates")
    host = settings.scheduler_host or settings.host
    port = stack.enter_context(reserved(host, settings.scheduler_port))
    reached_at = in_url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host))
    security = certificates.read(folder, "client").security()
    connection = Connection(f"tls://{reached_at}:{port}", security, home)
    stack.callback(connection.close)
    try:
        database = stack.enter_context(DaskStore(home, connection, settings.database))
    except Outage as error:
        raise InputError(f"{error} Check --database.") from None
    claim = stack.enter_context(Claim(database))
    role = SchedulerRole(host, port, certificates.read(folder, "scheduler"))
    threading.Thread(target=_keep_scheduling, args=[role], daemon=True).start()

    def admission() -> Admission:
        credentials = certificates.issue(folder, "worker", WORKER_CERTIFICATE_DAYS)
        return Admission(None if host in _EVERYWHERE else host, port, credentials)

    return Desk(database, Runner(database, settings.max_running), admission), claim


def _keep_scheduling(role: SchedulerRole) -> None:
    def attend(node: Node) -> None:
        log("scheduler started", port=role.port, pid=node.pid)
        node.has_ended(None)
        log("scheduler ended", "warning")

    keep_running(
        lambda: Node(role), attend, lambda cause: log("scheduler failed", "error", cause=cause)
    )


def _administrator(database: DaskStore, settings: Settings, url: str) -> str | None:
    """Keeps the login file true, and makes a token if there is no way in."""
    path, name = settings.login_file, "admin"
    saved = read_login(path) if path.exists() else None
    with database.writing() as connection:
        known = saved and tokens.with_digest(connection, tokens.digest_of(saved.token))
        valid = [each for each in tokens.listing(connection) if each.state == "valid"]
        if saved and known and not settings.new_token and known.state == "valid":
            Login(url, saved.token, saved.authority).save(path)
            return None
        is_asked = settings.new_token or settings.needs_login
        if not is_asked and any(each.role == "administer" for each in valid):
            return None
        if saved and not known and not path.is_relative_to(settings.folder):
            raise InputError(f"{path} holds a login to another server. Name another file.")
        if tokens.named(connection, name):
            tokens.revoke(connection, name)
        secret = tokens.create(connection, name, "administer")
        Login(url, secret).save(path)
        return secret
