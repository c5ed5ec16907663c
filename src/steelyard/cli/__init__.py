"""The command line. A command parses, calls one function and renders.

Each command imports what it needs when it runs, so that the others start quickly.
"""

import gc
import signal
import sys
from typing import Annotated

import typer

from steelyard.cli import code, doctor
from steelyard.cli.flags import normalised
from steelyard.core.errors import IncompleteError, SteelyardError
from steelyard.core.release import VERSION
from steelyard.core.wording import printable

app = typer.Typer(
    help="Is it right, how fast is it, and is the difference real?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(code.app, name="code")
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


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, which the parser would turn into its own exit status."""


def _interrupt(*_: object) -> None:
    raise _Interrupted


def main() -> None:
    # Imports make many objects and little garbage. Collecting as usual costs a fifth of start-up.
    gc.set_threshold(200_000)
    for interruption in signal.SIGINT, signal.SIGTERM:
        signal.signal(interruption, _interrupt)
    try:
        app(normalised(sys.argv[1:]), prog_name="steelyard")
    except IncompleteError as error:
        _fail(f"{error}\nEvaluation {error.evaluation_id} is incomplete. {_KEPT}", 3)
    except SteelyardError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"Steelyard could not go on: {error}. {_KEPT}", 3)
    except _Interrupted:
        _fail(f"Interrupted. {_KEPT}", 3)
    finally:
        gc.freeze()


_KEPT = "Finished trials are kept, and the same command finishes the rest."


def _fail(message: str, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)
