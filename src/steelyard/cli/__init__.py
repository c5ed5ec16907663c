"""The command line. A command parses, calls one function and renders.

Each command imports what it needs when it runs, so that the others start quickly.
"""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from steelyard.cli import (
    benchmark,
    code,
    compare,
    dataset,
    doctor,
    pairs,
    programs,
    report,
    run,
    services,
    teams,
    time,
)
from steelyard.cli.flags import normalised
from steelyard.cli.output import Interrupted
from steelyard.core.errors import SteelyardError
from steelyard.core.release import VERSION
from steelyard.core.wording import printable

app = typer.Typer(
    help="Is it right, how fast is it, and is the difference real?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(run.run)
app.command()(compare.compare)
app.command()(compare.rank)
app.command()(report.report)
app.command()(report.view)
app.add_typer(benchmark.app, name="benchmark")
app.add_typer(dataset.app, name="dataset")
app.add_typer(code.app, name="code")
app.add_typer(programs.app, name="programs")
app.command()(time.time)
app.add_typer(pairs.app, name="pairs")
for command in services.serve, services.stack, services.worker, services.certificates:
    app.command()(command)
app.command()(teams.login)
app.command()(teams.logout)
app.command()(teams.workers)
app.add_typer(teams.token_app, name="token")
app.command()(doctor.doctor)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"steelyard {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _interrupt(*_: object) -> None:
    raise Interrupted


def main() -> None:
    # Imports make many objects and little garbage. Collecting as usual costs a fifth of start-up.
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for interruption in signal.SIGINT, signal.SIGTERM:
        signal.signal(interruption, _interrupt)
    try:
        app(normalised(sys.argv[1:]), prog_name="steelyard")
    except SteelyardError as error:
        _fail(str(error), error.exit_status)
    except BrokenPipeError:  # its reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"Steelyard could not go on: {error}. {_KEPT}", 3)
    except Interrupted:
        from steelyard.server.place import login_file

        _fail(f"Interrupted. {_GOES_ON if login_file() else _KEPT}", 3)
    finally:
        gc.freeze()


_KEPT = (
    "Finished trials, builds and replies are kept. To go on, repeat the command or, "
    "after `steelyard run`, use `steelyard benchmark resume ID`."
)


_GOES_ON = (
    "An evaluation that the server has all it needs for goes on there. "
    "`steelyard benchmark resume ID` follows it, and `steelyard benchmark cancel ID` stops it."
)


def _fail(message: str, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)
