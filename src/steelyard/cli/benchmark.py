"""`steelyard benchmark`: look at evaluations, and resume, rescore, export or remove them."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import EvaluationArgument, JsonFlag, ParallelOption, show
from steelyard.cli.run import run_and_show
from steelyard.core.wording import counted

if TYPE_CHECKING:
    from steelyard.core.evaluation import Evaluation
    from steelyard.engine.evaluating import RunOptions
    from steelyard.store.database import Database

app = typer.Typer(help="Look at benchmarks and their evaluations.", no_args_is_help=True)


@app.command("list")
def list_(
    name: Annotated[str | None, Argument(help="Only this benchmark.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the published benchmarks, with their evaluations."""
    from steelyard.api import open_store
    from steelyard.engine.listing import list_benchmarks
    from steelyard.report.evaluations import benchmarks_report

    with open_store() as store:
        show(benchmarks_report(list_benchmarks(store, name)), as_json=as_json)


@app.command()
def status(evaluation: EvaluationArgument, as_json: JsonFlag = False) -> None:
    """Show how far an evaluation is, or its summary."""
    from steelyard.api import open_store
    from steelyard.engine.inspecting import status_of
    from steelyard.report.evaluations import status_report

    with open_store() as store:
        show(status_report(status_of(store, evaluation)), as_json=as_json)


@app.command()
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
    from contextlib import closing

    from steelyard.api import open_store
    from steelyard.engine.inspecting import TrialFilter, evidence_of, export_artifacts
    from steelyard.report.evaluations import evidence_report

    wanted = TrialFilter(*(tuple(each or ()) for each in (item, outcome, tag)))
    with open_store() as store, closing(evidence_of(store, evaluation, wanted)) as found:
        trials = list(islice(found, limit))
    notes = []
    if export:
        copied = sum(export_artifacts(trial, export) for trial in trials)
        notes.append(f"Copied {counted(copied, 'artifact')} to {export}.")
    show(evidence_report(trials, notes), as_json=as_json)


@app.command()
def resume(
    evaluation: EvaluationArgument, parallel: ParallelOption = None, as_json: JsonFlag = False
) -> None:
    """Finish an incomplete evaluation, with its programs as they were published."""

    def start(store: "Database", options: "RunOptions") -> "Evaluation":
        from steelyard.engine import evaluating

        return evaluating.resume(store, evaluation, options).evaluation

    run_and_show(start, as_json=as_json, workers=parallel)


@app.command()
def rescore(
    evaluation: EvaluationArgument,
    benchmark: Annotated[str, Argument(help="FILE.py:BENCHMARK, or a published NAME@VERSION.")],
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score an evaluation's stored answers by another rule, as a new evaluation."""

    def start(store: "Database", options: "RunOptions") -> "Evaluation":
        from steelyard.engine import rescoring

        return rescoring.rescore(store, evaluation, benchmark, options).evaluation

    run_and_show(start, as_json=as_json, workers=parallel)


@app.command()
def cancel(evaluation: EvaluationArgument, as_json: JsonFlag = False) -> None:
    """Stop an evaluation. Its finished trials are kept, and it can be resumed."""
    from steelyard.api import open_store
    from steelyard.engine import removing

    with open_store() as store:
        removing.cancel(store, evaluation)
    status(evaluation, as_json)


@app.command()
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
def delete(
    evaluations: Annotated[list[str], Argument(metavar="ID...", help="Evaluations' ids.")],
    as_json: JsonFlag = False,
) -> None:
    """Delete evaluations, and free the artifacts that only they use."""
    from steelyard.api import open_store
    from steelyard.engine import removing
    from steelyard.report.model import Report

    with open_store() as store:
        deleted, freed = removing.delete(store, evaluations)
    note = (
        f"Deleted {counted(len(deleted), 'evaluation')}, and {counted(freed, 'byte')} of artifacts."
    )
    document = {"deleted": [each.id for each in deleted], "freed_bytes": freed}
    show(Report(notes=[note], document=document), as_json=as_json)
