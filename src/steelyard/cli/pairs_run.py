"""`steelyard pairs run`: static measures of paired programs."""

import json
import os
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from steelyard.cli.code_options import SandboxChoice
from steelyard.cli.groups import with_options
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_options import ToolchainsOption, corpus_options
from steelyard.cli.place import fork_workers, open_venue, placed
from steelyard.core.errors import InputError
from steelyard.core.wording import printable

if TYPE_CHECKING:
    from steelyard.suites.pairs.static.running import Ran


class Format(StrEnum):
    JSON = "json"
    MARKDOWN = "markdown"
    WEBSITE = "website"
    HTML = "html"


class Averaging(StrEnum):
    GEOMETRIC = "geometric"
    ARITHMETIC = "arithmetic"


_BY_SUFFIX = {".md": Format.MARKDOWN, ".html": Format.HTML, ".htm": Format.HTML}


@placed
@with_options(opening=corpus_options)
def run(
    *,
    opening: Callable[..., Any],
    category: Annotated[
        list[str] | None, Option(help="Only this metric, or this category of pairs. Repeatable.")
    ] = None,
    aggregate: Annotated[
        Averaging, Option(case_sensitive=False, help="Calor publishes arithmetic means.")
    ] = Averaging.GEOMETRIC,
    statistical: Annotated[
        bool, Option("--statistical", help="Also show mean scores, t and effect sizes.")
    ] = False,
    runs: Annotated[int, Option(min=1, max=1000, help="Repeats. They narrow nothing.")] = 1,
    tokenizer: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Also count this model's tokens.")
    ] = None,
    compile: Annotated[bool, Option("--compile", help="Also compile each program.")] = False,
    check: Annotated[bool, Option("--check", help="Run `pairs check` first.")] = False,
    output: Annotated[Path | None, Option(help="Write the results to this file.")] = None,
    format: Annotated[
        Format | None, Option(case_sensitive=False, help="By default, as --output's suffix says.")
    ] = None,
    compare: Annotated[Path | None, Option(help="Gate against this earlier JSON output.")] = None,
    threshold: Annotated[float, Option(help="The fall in a ratio that fails, as a share.")] = 0.05,
    toolchains: ToolchainsOption = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure paired programs: eight heuristics, and measures that treat both sides alike."""
    fork_workers(parallel, "steelyard.suites.pairs.static.benchmark")
    from steelyard.store.files import writable, writing
    from steelyard.suites.pairs.static.report import static_report
    from steelyard.suites.pairs.static.results import read_results
    from steelyard.suites.pairs.static.running import StaticRequest, run_static

    output, compare = (path and Path(os.path.expanduser(path)) for path in (output, compare))
    if output and not writable(output):
        raise InputError(f"The results cannot be written to {output}. Give another --output.")
    if as_json and not output and format in (Format.MARKDOWN, Format.HTML):
        raise InputError(f"--json and --format {format} would both be printed. Add --output.")
    request = StaticRequest(
        corpus=opening(),
        categories=category or (),
        aggregate="arithmetic" if aggregate is Averaging.ARITHMETIC else "geometric",
        runs=runs,
        tokenizer=tokenizer,
        compile=compile,
        check=check,
        toolchains=toolchains or (),
        sandbox="none" if sandbox is SandboxChoice.NONE else "on",
        baseline=read_results(compare) if compare else None,
        threshold=threshold,
        workers=parallel,
    )
    with progress_bar("Measuring") as show_progress, open_venue() as venue:
        ran = run_static(request, venue, show_progress)
    failed = bool(ran.findings and not ran.findings.passed)
    report = static_report(ran, statistical=statistical, in_full=False)
    if output:
        format = format or _BY_SUFFIX.get(output.suffix.lower(), Format.JSON)
        # A failed gate must not become the baseline that the next run passes.
        if compare and failed and output.resolve() == compare.resolve():
            output = output.with_suffix(f".failed{output.suffix}")
        with writing(output) as file:
            file.write(_rendered(ran, format, statistical).encode())
        print(f"Wrote {output}", file=sys.stderr)
    if format and not output:
        print(printable("\n".join(report.warnings)), file=sys.stderr)
        print(_rendered(ran, format, statistical), end="")
    else:
        show(report, as_json=as_json)
    if failed:
        raise Exit(1)
    if not all(program.scores for program in ran.results.programs):
        raise Exit(InputError.exit_status)


def _rendered(ran: "Ran", format: Format, statistical: bool) -> str:
    from steelyard.report.html import as_html
    from steelyard.report.markdown import as_markdown
    from steelyard.suites.pairs.static.report import static_report
    from steelyard.suites.pairs.static.website import website_document

    if format is Format.WEBSITE:
        keys = [tables.website_name for tables in ran.tables]
        document = website_document(ran.results, keys, statistical=statistical)
        return json.dumps(document, indent=2) + "\n"
    report = static_report(ran, statistical=statistical, in_full=True)
    if format is Format.JSON:
        return json.dumps(report.document, indent=2) + "\n"
    return as_html(report) if format is Format.HTML else as_markdown(report)
