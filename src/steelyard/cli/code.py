"""`steelyard code`: score programs that a model wrote."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from steelyard.cli import code_curate, code_inputgen, code_perf, code_samples
from steelyard.cli.code_options import (
    ASKING,
    Group,
    SamplesOption,
    SanitizeOption,
    dataset_options,
    judging_options,
    samples_or_request,
    show_estimate,
    start_workers,
)
from steelyard.cli.flags import words_in
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import (
    EstimateFlag,
)
from steelyard.cli.output import JsonFlag, progress_bar, show
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError

app = typer.Typer(help="Score programs that a model wrote.", no_args_is_help=True)


@app.command()
@placed
@with_options(tasks=dataset_options, judging=judging_options, **ASKING)
def evaluate(
    *,
    tasks: Group,
    samples: SamplesOption = None,
    sanitize: SanitizeOption = None,
    judging: Group,
    output_file: Annotated[
        Path | None,
        Option(
            "--output-file",
            "--output",
            help="For the verdicts. By default, NAME_eval_results.json.",
        ),
    ] = None,
    k: Annotated[
        list[str] | None, Option("--k", "-k", help="Each k of pass@k. By default, 1,10,100.")
    ] = None,
    chosen: Group,
    order: Group,
    generation: Group,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Judge a file of samples, or a model, on HumanEval+, MBPP+ or your own tasks."""
    start_workers(judging)
    from steelyard.store.home import Home
    from steelyard.suites.code.evaluate import CodeRequest, evaluate_samples
    from steelyard.suites.code.report import code_report
    from steelyard.suites.code.settings import DEFAULT_KS
    from steelyard.suites.code.tasks import open_tasks

    given = samples_or_request(samples, chosen, order, generation)
    if estimate:
        return show_estimate(open_tasks(tasks(), Home()), given, as_json)
    request = CodeRequest(
        dataset=tasks(samples=given),
        samples=given,
        sanitize=sanitize,
        judging=judging(),
        ks=_ks(k) if k else DEFAULT_KS,
        output_file=output_file and Path(os.path.expanduser(output_file)),
    )
    with (
        progress_bar("Judging" if samples else "Generating and judging") as show_progress,
        open_venue() as venue,
    ):
        result = evaluate_samples(request, venue, show_progress)
    return show(code_report(result), as_json=as_json)


@app.command()
@with_options(tasks=dataset_options, **ASKING)
def generate(
    *,
    tasks: Group,
    chosen: Group,
    order: Group,
    generation: Group,
    sanitize: Annotated[bool, Option(help="Extract the code from each reply.")] = True,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Ask a model for samples, and write them with the code extracted and as they came."""
    from steelyard.store.home import Home
    from steelyard.suites.code.generation import generate
    from steelyard.suites.code.report import generation_report
    from steelyard.suites.code.tasks import open_tasks

    if (model := chosen()) is None:
        raise InputError("Name the model to ask, with --model.")
    request = generation(model=model, order=order())
    if estimate:
        return show_estimate(open_tasks(tasks(), Home()), request, as_json)
    with progress_bar("Generating") as show_progress:
        generated = generate(tasks(), request, sanitize, Home(), show_progress)
    return show(generation_report(generated), as_json=as_json)


app.command()(code_samples.sanitize)
app.command()(code_samples.syncheck)
app.command()(code_perf.perf)
app.command()(code_curate.curate)
app.command()(code_inputgen.inputgen)


def _ks(given: list[str]) -> list[int]:
    words = [word for text in given for word in words_in(text)]
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise InputError(f"--k is {' '.join(given)!r}. Give whole numbers, such as 1,10.")
    return sorted(set(map(int, words)))
