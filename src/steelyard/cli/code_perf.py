"""`steelyard code perf`: score how efficient a model's programs are."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from steelyard.cli.code_options import (
    ASKING,
    Group,
    SamplesOption,
    SanitizeOption,
    TasksOption,
    judging_options,
    samples_or_request,
    show_estimate,
    start_workers,
)
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, MeterOption, progress_bar, show
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError

_USUAL_SAMPLES, _USUAL_TEMPERATURE = 100, 1.0


@placed
@with_options(judging=judging_options, **ASKING)
def perf(
    *,
    samples: SamplesOption = None,
    dataset: Annotated[
        str, Option(help="evalperf, the published dataset, or a file in its format.")
    ] = "evalperf",
    tasks: TasksOption = None,
    min_correct: Annotated[int, Option(help="Passing samples that a task needs.")] = 10,
    max_profile: Annotated[
        int | None, Option(help="The most to profile for a task. By default, twice that.")
    ] = None,
    time_limit: Annotated[float, Option(help="Native CPU seconds on the heavy input.")] = 45.0,
    lazy_evaluation: Annotated[
        bool, Option(help="Count only the references that some sample needs.")
    ] = True,
    meter: MeterOption = "auto",
    verbose: Annotated[bool, Option("--verbose", help="List every profiled sample.")] = False,
    output_file: Annotated[
        Path | None,
        Option("--output-file", "--output", help="By default, NAME_evalperf_results.json."),
    ] = None,
    sanitize: SanitizeOption = None,
    judging: Group,
    chosen: Group,
    order: Any,
    generation: Group,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score samples by the instructions that they take, against reference solutions: DPS.

    A task's first 100 samples are read, or asked for at temperature 1.
    """
    start_workers(judging, "steelyard.suites.code.efficiency.benchmark")
    from steelyard.store.home import Home
    from steelyard.suites.code.efficiency.benchmark import Rule
    from steelyard.suites.code.efficiency.evaluate import (
        PerfRequest,
        evaluate_efficiency,
        open_perf_tasks,
    )
    from steelyard.suites.code.efficiency.report import perf_report

    usual = _USUAL_SAMPLES, _USUAL_TEMPERATURE
    given = samples_or_request(samples, chosen, lambda: order(usual=usual), generation)
    if estimate:
        return show_estimate(open_perf_tasks(dataset, tasks, Home()).task_set, given, as_json)
    n_samples, temperature = order.keywords["n_samples"], order.keywords["temperature"]
    if not isinstance(given, Path):
        n_samples, temperature = given.order.samples, given.order.sampling.temperature
    if (n_samples := _USUAL_SAMPLES if n_samples is None else n_samples) < min_correct:
        raise InputError(f"--n-samples is {n_samples}, which is less than --min-correct.")
    most = 2 * min_correct if max_profile is None else max_profile
    request = PerfRequest(
        dataset=dataset,
        tasks=tasks,
        samples=given,
        n_samples=n_samples,
        temperature=temperature,
        sanitize=sanitize,
        rule=Rule(
            min_correct=min_correct, max_profile=most, time_limit_s=time_limit, lazy=lazy_evaluation
        ),
        judging=judging(),
        meter=meter,
        output_file=output_file and Path(os.path.expanduser(output_file)),
    )
    with progress_bar("Judging, then counting") as show_progress, open_venue() as venue:
        result = evaluate_efficiency(request, venue, show_progress)
    return show(perf_report(result, every_sample=verbose), as_json=as_json)
