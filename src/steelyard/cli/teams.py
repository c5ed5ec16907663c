"""`steelyard login`, `logout`, `token` and `workers`: using a team's server."""

import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import JsonFlag, show
from steelyard.cli.place import ConfigOption, say
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.server.client import Client

token_app = typer.Typer(help="Create, list and revoke a server's tokens.", no_args_is_help=True)


class Role(StrEnum):
    READ = "read"
    PUBLISH = "publish"
    ADMINISTER = "administer"
    WORKER = "worker"


def client_for(config: Path | None) -> "Client":
    from steelyard.server import place
    from steelyard.server.client import Client
    from steelyard.server.login import read_login

    place.use(config=config)
    if (path := place.login_file()) is None:
        raise InputError("There is no login. Run `steelyard login URL`, or give --config.")
    return Client(read_login(path), patient=False)


def login(
    url: Annotated[str, Argument(help="The server's address.")],
    token: Annotated[
        str | None,
        Option(envvar="STEELYARD_TOKEN", help="By default, it is asked for or piped in."),
    ] = None,
    ca: Annotated[Path | None, Option(help="The certificate of a private authority.")] = None,
    config: Annotated[Path | None, Option(help="Write this file, not the saved login.")] = None,
) -> None:
    """Save a server's address and your token. Commands then run there, unless --local."""
    from getpass import getpass

    from steelyard.server import place
    from steelyard.server.calls import WhoAmI
    from steelyard.server.client import Client
    from steelyard.server.login import login_for
    from steelyard.store.documents import read_text

    token = token or (getpass("Token: ") if sys.stdin.isatty() else sys.stdin.readline(1000))
    given = login_for(url, token, read_text(ca.expanduser()) if ca else None)
    with closing(Client(given)) as client:
        caller, _ = client.ask(WhoAmI())
    given.save(path := place.as_path(config) or place.saved_login())
    say(f"Logged in to {given.url} as {caller.name}, with the role {caller.role}. Wrote {path}")


def logout() -> None:
    """Forget the saved login. Its token stays valid until it is revoked."""
    from steelyard.server import place

    place.saved_login().unlink(missing_ok=True)
    if place.is_here():
        say("Commands now run on this machine.")
    else:
        say("STEELYARD_CONFIG or STEELYARD_SCHEDULER still says where commands run.")


def workers(config: ConfigOption = None, as_json: JsonFlag = False) -> None:
    """List a server's workers, by pool."""
    from steelyard.report.blocks import Table
    from steelyard.report.model import Report
    from steelyard.server.calls import ListWorkers

    with closing(client_for(config)) as client:
        members, trouble = client.ask(ListWorkers())
    report = Report(
        tables=[Table(["pool", "worker", "slots"], [[m.pool, m.name, m.slots] for m in members])],
        warnings=[f"The scheduler cannot be reached: {trouble}."] if trouble else [],
        notes=[] if members else ["There are no workers. `steelyard worker` starts one."],
        document={"workers": members},
    )
    show(report, as_json=as_json)


@token_app.command()
def create(
    name: Annotated[str, Argument(help="Whose it is.")],
    role: Annotated[
        Role, Option(case_sensitive=False, help="Publishing runs code on the workers.")
    ] = Role.READ,
    days: Annotated[float | None, Option(help="When it expires. By default, never.")] = None,
    output: Annotated[Path | None, Option(help="Write a login file, and print no token.")] = None,
    config: ConfigOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    from msgspec.structs import replace

    from steelyard.report.model import Report
    from steelyard.server.calls import MAX_DAYS, CreateToken
    from steelyard.store.files import writable

    if days is not None and not 0 < days <= MAX_DAYS:
        raise InputError(f"--days is {days:g}. Give a number above 0, up to {MAX_DAYS:,}.")
    if output and not writable(output := output.expanduser()):
        raise InputError(f"{output} cannot be written. Give another --output.")
    with closing(client_for(config)) as client:
        secret = client.ask(CreateToken(name, role.value, days))
    if output:
        replace(client.login, token=secret).save(output)
    given = {"file": str(output)} if output else {"token": secret}
    report = Report(
        notes=[f"Wrote {output}" if output else secret],
        document={"name": name, "role": role.value, **given},
    )
    show(report, as_json=as_json)


@token_app.command("list")
def list_(config: ConfigOption = None, as_json: JsonFlag = False) -> None:
    """List the tokens."""
    from steelyard.report.blocks import Table
    from steelyard.report.model import Report
    from steelyard.server.calls import ListTokens

    with closing(client_for(config)) as client:
        found = client.ask(ListTokens())
    rows = [[each.name, each.role, each.state, each.created, each.expires] for each in found]
    table = Table(["name", "role", "state", "created", "expires"], rows)
    show(Report(tables=[table], document={"tokens": found}), as_json=as_json)


@token_app.command()
def revoke(
    name: Annotated[str, Argument(help="The token's.")],
    config: ConfigOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a token stop working."""
    from steelyard.report.model import Report
    from steelyard.server.calls import RevokeToken

    with closing(client_for(config)) as client:
        client.ask(RevokeToken(name))
    show(Report(notes=[f"Revoked {name}."], document={"revoked": name}), as_json=as_json)
