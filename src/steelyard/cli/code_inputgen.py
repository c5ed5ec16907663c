"""`steelyard code inputgen`: grow a task set's tests, or reduce them."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from steelyard.cli.code_options import (
    Group,
    SandboxChoice,
    SanitizeOption,
    dataset_options,
    judging_options,
)
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag, model_options, order_options
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.core.errors import InputError

_USUAL_MODEL_SEEDS = 20


@with_options(tasks=dataset_options, chosen=model_options, order=order_options)
def inputgen(
    *,
    tasks: Group,
    output: Annotated[
        Path | None,
        Option("--output-file", "--output", help="By default, NAME_inputgen.jsonl."),
    ] = None,
    mut_len: Annotated[
        int, Option(min=0, help="The most mutants to add to a task. 0 adds none.")
    ] = 1000,
    seed: Annotated[int, Option(help="The same seed gives the same tests.")] = 0,
    base_only: Annotated[
        bool, Option("--base-only", help="Drop the existing plus tests, and grow from the base.")
    ] = False,
    mutate_plus: Annotated[
        bool, Option("--mutate-plus", help="Mutate the existing plus inputs too.")
    ] = False,
    reduce: Annotated[
        bool, Option("--reduce", help="Keep a few plus tests that catch the same --samples.")
    ] = False,
    samples: Annotated[Path | None, Option(help="For --reduce: a file or folder of them.")] = None,
    sanitize: SanitizeOption = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
    parallel: ParallelOption = None,
    model_seeds: Annotated[
        int | None,
        Option(
            "--model-seeds",
            "--chatgpt-len",
            min=0,
            help="Inputs to ask of --model. By default, 20.",
        ),
    ] = None,
    chosen: Group,
    order: Group,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Grow a task set's tests by mutating its inputs, or reduce them to those that matter."""
    from steelyard.report.generation import estimate_report
    from steelyard.store.home import Home
    from steelyard.suites.code.inputgen import model_seeds as asking
    from steelyard.suites.code.inputgen.generate import InputgenRequest, generate_inputs
    from steelyard.suites.code.inputgen.growing import GrowthSettings
    from steelyard.suites.code.inputgen.report import inputgen_report
    from steelyard.suites.code.tasks import open_tasks

    model, count = chosen(), _USUAL_MODEL_SEEDS if model_seeds is None else model_seeds
    seeds = asking.SeedRequest(model=model, order=order(), count=count) if model and count else None
    if reduce != (samples is not None):
        raise InputError("--reduce and --samples go together. Give both, or neither.")
    if base_only and mutate_plus:
        raise InputError("--base-only drops the inputs that --mutate-plus needs. Give only one.")
    if seeds is None and (model_seeds or estimate):
        raise InputError("--model-seeds and --estimate are for seeds from a model. Give --model.")
    if not (mut_len or seeds or reduce):
        raise InputError("With --mut-len 0 there is nothing to do. Add --reduce or --model.")
    samples = samples and Path(os.path.expanduser(samples))
    if seeds and estimate:
        expected = asking.estimate(seeds, open_tasks(tasks(samples=samples), Home()), Home())
        return show(estimate_report(expected), as_json=as_json)
    request = InputgenRequest(
        dataset=tasks(samples=samples),
        growth=GrowthSettings(mutants=mut_len, seed=seed, mutate_plus=mutate_plus),
        base_only=base_only,
        seeds=seeds,
        reduce_by=samples,
        sanitize=sanitize,
        judging=judging_options(sandbox=sandbox, parallel=parallel),
        output=output and Path(os.path.expanduser(output)),
    )
    with progress_bar("Making tests") as show_progress:
        result = generate_inputs(request, Home(), show_progress)
    return show(inputgen_report(result), as_json=as_json)
