"""`steelyard pairs coverage`: how many external calls effect manifests resolve."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from steelyard.cli.flags import words_in
from steelyard.cli.output import JsonFlag, show
from steelyard.cli.pairs_options import ProfileOption
from steelyard.core.errors import InputError


def coverage(
    paths: Annotated[
        list[Path] | None,
        Argument(help="Programs, folders or manifests of pairs. By default, the bundled pairs."),
    ] = None,
    effects: Annotated[
        list[str] | None,
        Option(
            metavar="[LEVEL=]PATH",
            help="An effect manifest, or a folder of them. LEVEL is built-in, user, solution or, "
            "by default, project.",
        ),
    ] = None,
    languages: Annotated[str, Option(metavar="A,B", help="Only programs in these.")] = "",
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the share of external calls that effect manifests resolve, and list the rest."""
    from steelyard.store.home import Home
    from steelyard.suites.pairs.coverage.manifests import named_sources
    from steelyard.suites.pairs.coverage.measuring import measure
    from steelyard.suites.pairs.coverage.programs import find_programs
    from steelyard.suites.pairs.coverage.report import coverage_report

    named = named_sources(effects or ())
    programs = find_programs(paths or (), Home(), words_in(languages), profile or ())
    measured = measure(programs, named)
    show(coverage_report(measured), as_json=as_json)
    if any(program.unread for program in measured.programs):
        raise Exit(InputError.exit_status)
