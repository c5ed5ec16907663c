"""`steelyard serve`, `stack`, `worker` and `certificates`: running a team's server and workers."""

import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steelyard.cli.flags import words_in
from steelyard.cli.output import Interrupted
from steelyard.cli.place import CertificatesOption, ConfigOption, SchedulerOption, say
from steelyard.cli.teams import client_for
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.cluster.certificates import Credentials
    from steelyard.server.serving import Started

PortOption = Annotated[int, Option(min=0, max=65535, help="With 0, any that is free.")]
SlotsOption = Annotated[
    int | None,
    Option(min=1, max=1024, help="Trials at once. By default, one for each core or GPU."),
]
MaxRunningOption = Annotated[
    int, Option(min=1, max=1024, help="Evaluations at once on the same pools. Later ones wait.")
]

_USUAL_PORT = 8471
_USUAL_MAX_RUNNING = 32


def serve(
    port: PortOption = _USUAL_PORT,
    host: Annotated[str, Option(help="Any but loopback needs TLS.")] = "127.0.0.1",
    database: Annotated[
        str | None,
        Option(envvar="STEELYARD_DATABASE", help="A PostgreSQL URL. By default, SQLite."),
    ] = None,
    artifacts: Annotated[
        str | None, Option(help="A folder, or a URL such as s3://BUCKET/PATH.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="The server's certificate, as PEM.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its key, if in another file.")] = None,
    behind_proxy: Annotated[bool, Option("--behind-proxy", help="A proxy provides TLS.")] = False,
    scheduler_host: Annotated[
        str | None, Option(help="Where workers connect. By default, --host.")
    ] = None,
    scheduler_port: PortOption = 0,
    max_running: MaxRunningOption = _USUAL_MAX_RUNNING,
    new_admin_token: Annotated[
        bool, Option("--new-admin-token", help="Replace the token named admin.")
    ] = False,
) -> None:
    """Run a team's server: the API, the viewer behind a login, and a scheduler for workers."""
    from steelyard.server.place import require_extra
    from steelyard.store.home import Home

    require_extra()
    from steelyard.server import serving

    if tls_key and not tls_cert:
        raise InputError("--tls-key needs --tls-cert.")
    folder = Home().folder
    settings = serving.Settings(
        folder=folder,
        host=host,
        port=port,
        database=database,
        artifacts=artifacts,
        tls=(tls_cert, tls_key or tls_cert) if tls_cert else None,
        behind_proxy=behind_proxy,
        scheduler_host=scheduler_host,
        scheduler_port=scheduler_port,
        max_running=max_running,
        login_file=folder / "server" / "client.json",
        new_token=new_admin_token,
    )

    def announce(started: "Started") -> None:
        if started.secret:
            shown = (
                f"\nIts token: {started.secret}" if sys.stdout.isatty() else ""
            )  # never in a log
            print(f"An administrator's login is in {settings.login_file}{shown}")
        print(f"Serving {started.url}", flush=True)
        gc.freeze()

    with suppress(Interrupted):
        serving.serve(settings, announce)


def stack(
    port: PortOption = _USUAL_PORT,
    config: Annotated[Path | None, Option(help="Where to write the login file.")] = None,
    slots: SlotsOption = None,
    max_running: MaxRunningOption = _USUAL_MAX_RUNNING,
) -> None:
    """Run a server, a scheduler and a CPU worker on this machine, and write their client.json."""
    import threading

    from steelyard.server.place import require_extra
    from steelyard.store.home import Home

    require_extra()
    from steelyard.server import serving
    from steelyard.server.logs import log
    from steelyard.server.working import Post, entrance_of, work

    folder = Home().folder / "stack"
    path = config.expanduser().absolute() if config else folder / "client.json"
    settings = serving.Settings(
        folder=folder, port=port, max_running=max_running, login_file=path, needs_login=True
    )

    def announce(started: "Started") -> None:
        def entrance() -> tuple[str, "Credentials"]:
            return entrance_of(started.desk.admission(), started.url)

        worker = entrance, Post(slots=slots), lambda text: log("worker", message=text)
        threading.Thread(target=work, args=worker, daemon=True).start()
        print(f"Serving {started.url}\nTo use it, add: --config {path}", flush=True)
        gc.freeze()

    with suppress(Interrupted):
        serving.serve(settings, announce)


def worker(
    pool: Annotated[str, Option(help="Programs that name this pool run here.")] = "cpu",
    slots: SlotsOption = None,
    devices: Annotated[
        str | None,
        Option(help="GPUs, such as 0,1. By default all, if the pool's name starts with gpu."),
    ] = None,
    name: Annotated[str | None, Option(help="By default, HOST-POOL-NUMBER.")] = None,
    host: Annotated[
        str | None, Option(help="The address at which the scheduler reaches it.")
    ] = None,
    port: PortOption = 0,
    config: ConfigOption = None,
    scheduler: SchedulerOption = None,
    certificates: CertificatesOption = None,
) -> None:
    """Join a pool of workers, and run whatever is published to it."""
    from steelyard.server import place

    place.require_extra()
    from steelyard.server.working import Post, work, work_for

    listed = None if devices is None else words_in(devices)
    post = Post(pool=pool, slots=slots, devices=listed, name=name, host=host, port=port)
    place.use(config=config, scheduler=scheduler, certificates=certificates)
    address, folder = place.scheduler()
    with suppress(Interrupted):
        if address is None:
            return work_for(client_for(config), post, say)
        from steelyard.cluster.venue import credentials_for, over_tls

        entrance = over_tls(address), credentials_for("worker", folder)
        return work(lambda: entrance, post, say)


def certificates(folder: Annotated[Path, Argument(help="It is made if need be.")]) -> None:
    """Make certificates for a Dask cluster that has no server."""
    from steelyard.server.place import require_extra

    require_extra()
    from steelyard.cluster.certificates import create

    create(folder.expanduser())
    say(f"{folder} holds ca.pem, scheduler.pem, worker.pem and client.pem.")
