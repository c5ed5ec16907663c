"""`steelyard run`: evaluate a candidate on your own benchmark."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from steelyard.cli.output import JsonFlag, ParallelOption, announce, progress_bar, show
from steelyard.cli.place import fork_workers, open_venue, placed
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.core.evaluation import Evaluation
    from steelyard.engine.beginning import RunOptions
    from steelyard.engine.venue import Venue


@placed
def run(
    benchmark: Annotated[str, Argument(help="FILE.py:BENCHMARK, or a published NAME@VERSION.")],
    candidate: Annotated[str, Option(help="FILE.py:FUNCTION, or a published NAME@VERSION.")],
    version: Annotated[
        int | None, Option(help="The number for new content. By default, the next.")
    ] = None,
    repeats: Annotated[int, Option(help="Trials of each item.")] = 1,
    dataset: Annotated[
        str | None, Option(help="A published dataset, in place of the benchmark's own.")
    ] = None,
    parallel: ParallelOption = None,
    detach: Annotated[bool, Option("--detach", help="Leave it running on the server.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Publish a benchmark and a candidate, evaluate, and print the summary."""
    from steelyard.server.place import login_file

    if detach and not login_file():
        raise InputError("--detach needs a server. Run `steelyard login URL`, or give --config.")

    def start(venue: "Venue", options: "RunOptions") -> "Evaluation":
        from steelyard import api

        return api.run(venue, benchmark, candidate, options, dataset)

    run_and_show(
        start, as_json=as_json, workers=parallel, version=version, repeats=repeats, detach=detach
    )


def run_and_show(
    start: Callable[["Venue", "RunOptions"], "Evaluation"], *, as_json: bool, **options: Any
) -> None:
    fork_workers(options["workers"])
    from steelyard.engine.beginning import RunOptions
    from steelyard.operations import GetStatus
    from steelyard.report.evaluations import run_report

    with open_venue() as venue:
        with progress_bar("Evaluating") as progress:
            evaluation = start(
                venue, RunOptions(announce=announce, show_progress=progress, **options)
            )
        show(run_report(venue.ask(GetStatus(evaluation.id))), as_json=as_json)
