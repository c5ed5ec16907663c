"""Results go to standard output, and progress to standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from steelyard.core.evaluation import Evaluation
    from steelyard.report.model import Report

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
ParallelOption = Annotated[int | None, typer.Option(help="Workers. By default, one for each core.")]
MeterOption = Annotated[
    str, typer.Option(help="hardware, cachegrind, or auto for the first of those that works.")
]
EvaluationArgument = Annotated[
    str, typer.Argument(metavar="ID", help="An evaluation's id, or the start of it.")
]


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which the parser would turn into its own exit status."""


def show(report: "Report", *, as_json: bool) -> None:
    from steelyard.core.jsonvalues import to_json
    from steelyard.core.wording import printable
    from steelyard.report.text import as_text

    if as_json:
        for warning in report.warnings:
            print(printable(warning), file=sys.stderr)
        print(to_json(report.document))
    else:
        terminal = sys.stdout.isatty()
        colour = terminal and not os.environ.get("NO_COLOR")
        print(as_text(report, terminal=terminal, colour=colour))


def show_json_list(name: str, members: Iterable[Any]) -> None:
    """Prints `{name: members}` without holding it. An error on the way prints nothing."""
    import shutil
    import tempfile

    from steelyard.core.jsonvalues import to_json

    with tempfile.SpooledTemporaryFile(1 << 24, "w+") as text:
        text.write(f"{{{to_json(name)}:[")
        for number, member in enumerate(members):
            text.write("," * bool(number) + to_json(member))
        text.write("]}\n")
        text.seek(0)
        shutil.copyfileobj(text, sys.stdout)


def announce(evaluation: "Evaluation") -> None:
    """So that another terminal can ask for its status, or cancel it."""
    print(f"Evaluation {evaluation.id}", file=sys.stderr, flush=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Takes the finished and total counts. It shows only on a terminal, from its first call."""
    bar: Any = None

    def update(finished: int, total: int) -> None:
        nonlocal bar
        if not sys.stderr.isatty():
            return
        if bar is None:
            bar = shown.enter_context(_bar())
            bar.add_task(title)
        bar.update(bar.task_ids[0], completed=finished, total=total)

    with ExitStack() as shown:
        yield update


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
