"""`steelyard benchmark`: look at evaluations, and resume, rescore, export or remove them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from steelyard.cli.output import EvaluationArgument, JsonFlag, ParallelOption, show, show_json_list
from steelyard.cli.place import open_venue, placed
from steelyard.cli.run import run_and_show
from steelyard.core.wording import counted, printable

if TYPE_CHECKING:
    from steelyard.core.evaluation import Evaluation
    from steelyard.engine.beginning import RunOptions
    from steelyard.engine.venue import Venue

app = typer.Typer(help="Look at benchmarks and their evaluations.", no_args_is_help=True)


@app.command("list")
@placed
def list_(
    name: Annotated[str | None, Argument(help="Only this benchmark.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the published benchmarks, with their evaluations."""
    from steelyard.operations import ListBenchmarks
    from steelyard.report.evaluations import benchmarks_report

    with open_venue() as venue:
        show(benchmarks_report(venue.ask(ListBenchmarks(name))), as_json=as_json)


@app.command()
@placed
def status(evaluation: EvaluationArgument, as_json: JsonFlag = False) -> None:
    """Show how far an evaluation is, or its summary."""
    from steelyard.operations import GetStatus
    from steelyard.report.evaluations import status_report

    with open_venue() as venue:
        show(status_report(venue.ask(GetStatus(evaluation))), as_json=as_json)


@app.command()
@placed
def evidence(
    evaluation: EvaluationArgument,
    item: Annotated[list[str] | None, Option(help="Only this item.")] = None,
    outcome: Annotated[list[str] | None, Option(help="Only trials with this outcome.")] = None,
    tag: Annotated[list[str] | None, Option(help="Only items with this tag.")] = None,
    limit: Annotated[int | None, Option(min=0, help="Only the first so many trials.")] = None,
    export: Annotated[Path | None, Option(help="Copy their artifacts into this folder.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show each trial's input, answer, score and artifacts."""
    from steelyard.api import evidence_from
    from steelyard.engine.inspecting import artifacts_of, export_artifacts
    from steelyard.operations import GetEvidence
    from steelyard.report.evaluations import evidence_report

    copied = 0

    def located(trial: dict[str, Any]) -> dict[str, Any]:
        nonlocal copied
        if export:
            copied += export_artifacts(trial, venue.home.outputs, export)
        else:
            for artifacts in artifacts_of(trial).values():
                artifacts |= {name: venue.place_of(digest) for name, digest in artifacts.items()}
        return trial

    with open_venue() as venue:
        wanted = GetEvidence(evaluation, item or [], outcome or [], tag or [])
        trials = map(located, evidence_from(venue, wanted, limit))
        if as_json:
            show_json_list("trials", trials)
        else:
            show(evidence_report(trials), as_json=False)
    if export and not as_json:
        print(printable(f"Copied {counted(copied, 'artifact')} to {export}."))


@app.command()
@placed
def resume(
    evaluation: EvaluationArgument, parallel: ParallelOption = None, as_json: JsonFlag = False
) -> None:
    """Finish an incomplete evaluation, with its programs as they were published."""

    def start(venue: "Venue", options: "RunOptions") -> "Evaluation":
        return venue.resume(evaluation, options).evaluation

    run_and_show(start, as_json=as_json, workers=parallel)


@app.command()
@placed
def rescore(
    evaluation: EvaluationArgument,
    benchmark: Annotated[str, Argument(help="FILE.py:BENCHMARK, or a published NAME@VERSION.")],
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score an evaluation's stored answers by another rule, as a new evaluation."""

    def start(venue: "Venue", options: "RunOptions") -> "Evaluation":
        from steelyard import api

        return api.rescored(venue, evaluation, benchmark, options)

    run_and_show(start, as_json=as_json, workers=parallel)


@app.command()
@placed
def cancel(evaluation: EvaluationArgument, as_json: JsonFlag = False) -> None:
    """Stop an evaluation. Its finished trials are kept, and it can be resumed."""
    from steelyard.operations import Cancel
    from steelyard.report.evaluations import status_report

    with open_venue() as venue:
        show(status_report(venue.ask(Cancel(evaluation))), as_json=as_json)


@app.command()
@placed
def export(
    evaluation: EvaluationArgument,
    output: Annotated[Path, Option(help="The file to write. It is gzipped if it ends in .gz.")],
    as_json: JsonFlag = False,
) -> None:
    """Write an evaluation to one file that `compare` takes on any machine."""
    from steelyard import api
    from steelyard.report.model import Report

    exported = api.export(evaluation, output).id
    document = {"evaluation": exported, "file": str(output)}
    show(
        Report(notes=[f"Wrote evaluation {exported} to {output}."], document=document),
        as_json=as_json,
    )


@app.command()
@placed
def delete(
    evaluations: Annotated[list[str], Argument(metavar="ID...", help="Evaluations' ids.")],
    as_json: JsonFlag = False,
) -> None:
    """Delete evaluations, and free the artifacts that only they use."""
    from steelyard.operations import Delete
    from steelyard.report.model import Report

    with open_venue() as venue:
        deleted, freed = venue.ask(Delete(evaluations))
    note = (
        f"Deleted {counted(len(deleted), 'evaluation')}, and {counted(freed, 'byte')} of artifacts."
    )
    document = {"deleted": [each.id for each in deleted], "freed_bytes": freed}
    show(Report(notes=[note], document=document), as_json=as_json)
