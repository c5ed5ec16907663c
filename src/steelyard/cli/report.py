"""`steelyard report` and `steelyard view`: see what changed, why, and since when."""

import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from steelyard.cli.compare import EVALUATION, CostOption, GateFlag, MarginOption, costs_in, fail_for
from steelyard.cli.output import Interrupted, JsonFlag
from steelyard.cli.place import placed
from steelyard.core.errors import InputError
from steelyard.core.wording import listed, printable


class Format(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"
    CSV = "csv"
    HTML = "html"


_OTHER_FORMATS = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".png", ".svg", ".xml", ".tex")
_BY_SUFFIX = {".json": Format.JSON, ".csv": Format.CSV, ".html": Format.HTML, ".htm": Format.HTML}


@placed
def report(
    evaluations: Annotated[list[str], Argument(metavar="ID...", help=EVALUATION)],
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="By default, as --output ends, or else markdown."),
    ] = None,
    output: Annotated[
        Path | None, Option(help="The file to write. By default, it is printed.")
    ] = None,
    items: Annotated[bool, Option("--items", help="In CSV, a row for each item.")] = False,
    fail_on_regression: GateFlag = False,
    cost: CostOption = None,
    margin: MarginOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Report on evaluations. On each benchmark, the first is the baseline of the others."""
    from steelyard import api
    from steelyard.store.files import writable, writing

    output = output and output.expanduser()
    if output and not writable(output):
        raise InputError(f"{output} cannot be written. Give --output the name of a file.")
    if output and any(Path(each).resolve() == output.resolve() for each in evaluations):
        raise InputError(f"{output} is one of the evaluations. Give --output another name.")
    if output and not format and output.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"A report cannot be {output.suffix}. Use .md, .html, .csv or .json.")
    format = (
        Format.JSON
        if as_json
        else format or _BY_SUFFIX.get(output.suffix.lower() if output else "")
    )
    written = api.write_report(
        *evaluations, format=format or "markdown", items=items, costs=costs_in(cost), margin=margin
    )
    if output:
        with writing(output) as file:
            file.write(written.text.encode())
        print(printable(f"Wrote {output}"), file=sys.stderr)
    else:
        sys.stdout.buffer.write(written.text.encode())
    if not fail_on_regression:
        return
    fail_for(written.regressions)
    if written.unfinished:
        print(f"Without a score: {listed(written.unfinished)}.", file=sys.stderr)
        raise Exit(1)
    if not written.compared:
        raise InputError(
            "There is nothing to gate on. Give a baseline first, on the same benchmark."
        )


def view(
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8470, or any that is free.")
    ] = None,
    open_browser: Annotated[bool, Option("--open", help="Open it in your browser.")] = False,
) -> None:
    """Browse this machine's results, live. It listens on loopback only."""
    import webbrowser

    from steelyard.server import local
    from steelyard.store.database import Database
    from steelyard.store.home import Home

    def announce(url: str) -> None:
        print(f"Serving {url} until you press Ctrl+C.", flush=True)
        if open_browser:
            webbrowser.open(url)

    with suppress(Interrupted), Database(Home()) as store:
        local.view(store, port, announce)
