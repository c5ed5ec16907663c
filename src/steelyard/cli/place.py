"""The options that say where a command runs."""

import functools
import inspect
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from steelyard.cli.groups import Command, with_options
from steelyard.core.wording import printable

if TYPE_CHECKING:
    from steelyard.engine.venue import Venue

ConfigOption = Annotated[Path | None, Option(help="A login file, in place of the saved one.")]
SchedulerOption = Annotated[str | None, Option(help="A Dask scheduler, to use with no server.")]
CertificatesOption = Annotated[
    Path | None, Option(help="The folder of that scheduler's certificates.")
]


def _choose(
    config: ConfigOption = None,
    scheduler: SchedulerOption = None,
    certificates: CertificatesOption = None,
    local: Annotated[bool, Option("--local", help="On this machine, despite a login.")] = False,
) -> None:
    from steelyard.server import place

    place.use(config=config, scheduler=scheduler, certificates=certificates, local=local)
    if path := place.login_file():
        from steelyard.server.login import read_login

        say(f"On the server {read_login(path).url}")
    elif address := place.scheduler()[0]:
        say(f"On the cluster {address}")
    elif local:
        say("On this machine")


def placed(command: Command) -> Command:
    """Adds those options. The command then says where it runs, unless it can only be here."""

    @functools.wraps(command)
    def choosing(*, place: Any, **given: Any) -> None:
        place()
        command(**given)

    own = [
        each.replace(kind=each.KEYWORD_ONLY)
        for each in inspect.signature(command).parameters.values()
    ]
    added = inspect.Parameter("place", inspect.Parameter.KEYWORD_ONLY)
    choosing.__signature__ = inspect.Signature([*own, added])  # type: ignore[attr-defined]
    return with_options(place=_choose)(choosing)


def open_venue() -> "Venue":
    from steelyard.server import place

    return place.open_venue()


def fork_workers(count: int | None, *modules: str) -> None:
    """If programs are to run here: with those modules imported, and before the database is."""
    from importlib import import_module

    from steelyard.server import place

    if place.is_here():
        from steelyard.engine.pool import fork_spares

        for module in "steelyard.engine.reducing", *modules:
            import_module(module)
        fork_spares(count)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def stay_here() -> None:
    """For a command that always runs on this machine."""
    from steelyard.server import place

    if not place.is_here():
        say("On this machine")
    place.use(local=True)
