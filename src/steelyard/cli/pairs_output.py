"""Writes the results of a `pairs` command to the file that `--output` names."""

import json
import os
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from steelyard.cli.place import say
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.report.model import Report

OutputOption = Annotated[
    Path | None, Option(help="A file for the results: JSON, unless it is .md or .html.")
]


class Format(StrEnum):
    JSON = "json"
    MARKDOWN = "markdown"
    WEBSITE = "website"
    HTML = "html"


_BY_SUFFIX = {".md": Format.MARKDOWN, ".html": Format.HTML, ".htm": Format.HTML}


def usable_output(output: Path | None, inputs: Iterable[Path]) -> Path | None:
    """It is refused before the work is done, and never replaces what the work is done on."""
    from steelyard.store.files import writable

    if output is None:
        return None
    if not writable(output := Path(os.path.expanduser(output))):
        raise InputError(f"The results cannot be written to {output}. Give another --output.")
    if output.exists() and any(each.exists() and each.samefile(output) for each in inputs):
        raise InputError(f"{output} is one of the study's own files. Give another --output.")
    return output


def format_of(output: Path) -> Format:
    return _BY_SUFFIX.get(output.suffix.lower(), Format.JSON)


def rendered(report: "Report", format: Format) -> str:
    from steelyard.core.jsonvalues import from_json, to_json
    from steelyard.report.html import as_html
    from steelyard.report.markdown import as_markdown

    if format is Format.HTML:
        return as_html(report)
    if format is Format.MARKDOWN:
        return as_markdown(report)
    return json.dumps(from_json(to_json(report.document)), indent=2) + "\n"


def write_output(output: Path, report: "Report", format: Format | None = None) -> None:
    from steelyard.store.files import writing

    with writing(output) as file:
        file.write(rendered(report, format or format_of(output)).encode(errors="backslashreplace"))
    say(f"Wrote {output}")
