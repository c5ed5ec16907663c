"""`steelyard pairs run`: static measures of paired programs."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from steelyard.cli.code_options import Group
from steelyard.cli.groups import with_options
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_options import CheckFlag, corpus_options, tool_options
from steelyard.cli.pairs_output import (
    Format,
    OutputOption,
    format_of,
    rendered,
    usable_output,
    write_output,
)
from steelyard.cli.place import fork_workers, open_venue, placed, say
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.report.model import Report
    from steelyard.suites.pairs.static.running import Ran


class Averaging(StrEnum):
    GEOMETRIC = "geometric"
    ARITHMETIC = "arithmetic"


@placed
@with_options(opening=corpus_options, tools=tool_options)
def run(
    *,
    opening: Group,
    category: Annotated[
        list[str] | None, Option(help="Only this metric, or this category of pairs. Repeatable.")
    ] = None,
    aggregate: Annotated[
        Averaging, Option(case_sensitive=False, help="Calor publishes arithmetic means.")
    ] = Averaging.GEOMETRIC,
    statistical: Annotated[
        bool, Option("--statistical", help="Also show mean scores, t and effect sizes.")
    ] = False,
    runs: Annotated[
        int, Option("--runs", "--repeats", min=1, max=1000, help="Repeats. They narrow nothing.")
    ] = 1,
    tokenizer: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Also count this model's tokens.")
    ] = None,
    compile: Annotated[bool, Option("--compile", help="Also compile each program.")] = False,
    check: CheckFlag = False,
    output: OutputOption = None,
    format: Annotated[
        Format | None, Option(case_sensitive=False, help="By default, as --output's suffix says.")
    ] = None,
    compare: Annotated[Path | None, Option(help="Gate against this earlier JSON output.")] = None,
    threshold: Annotated[float, Option(help="The fall in a ratio that fails, as a share.")] = 0.05,
    tools: Group,
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure paired programs: eight heuristics, and measures that treat both sides alike."""
    fork_workers(parallel, "steelyard.suites.pairs.static.benchmark")
    from steelyard.engine.beginning import RunOptions
    from steelyard.suites.pairs.static.report import static_report
    from steelyard.suites.pairs.static.results import read_results
    from steelyard.suites.pairs.static.running import StaticRequest, run_static

    output = usable_output(output, (corpus := opening()).files)
    compare = compare and Path(os.path.expanduser(compare))
    if as_json and not output and format in (Format.MARKDOWN, Format.HTML):
        raise InputError(f"--json and --format {format} would both be printed. Add --output.")
    request = StaticRequest(
        corpus=corpus,
        categories=category or (),
        aggregate="arithmetic" if aggregate is Averaging.ARITHMETIC else "geometric",
        runs=runs,
        tokenizer=tokenizer,
        compile=compile,
        check=check,
        tools=tools(),
        baseline=read_results(compare) if compare else None,
        threshold=threshold,
    )
    with progress_bar("Measuring") as show_progress, open_venue() as venue:
        ran = run_static(request, venue, RunOptions(workers=parallel, show_progress=show_progress))
    failed = bool(ran.findings and not ran.findings.passed)
    report = static_report(ran, statistical=statistical, in_full=False)
    if output:
        format = format or format_of(output)
        # A failed gate must not become the baseline that the next run passes.
        if compare and failed and output.resolve() == compare.resolve():
            output = output.with_suffix(f".failed{output.suffix}")
        write_output(output, _in_full(ran, format, statistical), format)
    if format and not output:
        for warning in report.warnings:
            say(warning)
        print(rendered(_in_full(ran, format, statistical), format), end="")
    else:
        show(report, as_json=as_json)
    if failed:
        raise Exit(1)
    if not all(program.scores for program in ran.results.programs):
        raise Exit(InputError.exit_status)


def _in_full(ran: "Ran", format: Format, statistical: bool) -> "Report":
    from msgspec.structs import replace

    from steelyard.suites.pairs.static.report import static_report
    from steelyard.suites.pairs.static.website import website_document

    report = static_report(ran, statistical=statistical, in_full=True)
    if format is not Format.WEBSITE:
        return report
    keys = [tables.website_name for tables in ran.tables]
    return replace(report, document=website_document(ran.results, keys, statistical=statistical))
