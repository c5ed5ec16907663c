"""`steelyard run`: evaluate a candidate on your own benchmark."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from steelyard.cli.output import JsonFlag, ParallelOption, announce, progress_bar, show

if TYPE_CHECKING:
    from steelyard.core.evaluation import Evaluation
    from steelyard.engine.evaluating import RunOptions
    from steelyard.store.database import Database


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
    as_json: JsonFlag = False,
) -> None:
    """Publish a benchmark and a candidate, evaluate, and print the summary."""

    def start(store: "Database", options: "RunOptions") -> "Evaluation":
        from steelyard import api

        return api.run(store, benchmark, candidate, options, dataset)

    run_and_show(start, as_json=as_json, workers=parallel, version=version, repeats=repeats)


def run_and_show(
    start: Callable[["Database", "RunOptions"], "Evaluation"], *, as_json: bool, **options: Any
) -> None:
    """Workers are forked with their own modules imported, and before the database is."""
    import steelyard.engine.reducing  # noqa: F401
    from steelyard.engine.pool import fork_spares

    fork_spares(options["workers"])
    from steelyard.api import open_store
    from steelyard.engine.evaluating import RunOptions
    from steelyard.engine.inspecting import status_of
    from steelyard.report.evaluations import run_report

    with open_store() as store:
        with progress_bar("Evaluating") as progress:
            evaluation = start(
                store, RunOptions(announce=announce, show_progress=progress, **options)
            )
        show(run_report(status_of(store, evaluation.id)), as_json=as_json)
