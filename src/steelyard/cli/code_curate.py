"""`steelyard code curate`: build a dataset for `code perf` from correct solutions."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from steelyard.cli.code_options import (
    ASKING,
    Group,
    SanitizeOption,
    judging_options,
    show_estimate,
    start_workers,
)
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, MeterOption, progress_bar, show
from steelyard.cli.place import stay_here
from steelyard.core.errors import InputError


@with_options(judging=judging_options, **ASKING)
def curate(
    *,
    samples: Annotated[
        list[Path], Option(help="A file or folder of samples, or a results file. Repeat for more.")
    ],
    output_file: Annotated[
        Path, Option("--output-file", "--output", help="JSONL, or Parquet by its name.")
    ] = Path("curated.jsonl"),
    tasks: Annotated[
        str | None,
        Option("--tasks", "--dataset", help="A file of tasks. By default, HumanEval+ and MBPP+."),
    ] = None,
    generators: Annotated[
        Path | None, Option(help="A file of generators. By default, tasks' inputs are scaled.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(help="Native CPU seconds for a call: 20, or 0.01 with cachegrind.")
    ] = None,
    max_input_mb: Annotated[
        float | None, Option(help="The most for an input or answer: 64, or 0.5 with cachegrind.")
    ] = None,
    seed: Annotated[int, Option(help="For scaled inputs.")] = 0,
    min_solutions: Annotated[int, Option(help="Measured solutions, copies included.")] = 10,
    min_instructions: Annotated[int, Option(help="For a task's fastest solution.")] = 10_000,
    max_variation: Annotated[
        float, Option(help="For the 99th percentile of the coefficient of variation.")
    ] = 0.05,
    min_clusters: Annotated[int, Option(help="Clusters that a task needs.")] = 4,
    base: Annotated[float, Option(help="The least relative drop between two clusters.")] = 0.2,
    meter: MeterOption = "auto",
    sanitize: SanitizeOption = None,
    judging: Group,
    chosen: Group,
    order: Group,
    generation: Any,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find heavy inputs, cluster correct solutions by cost, and write a dataset for `code perf`.

    A --model writes the input generators.
    """
    stay_here()
    start_workers(judging, "steelyard.suites.code.curation.benchmark")
    from steelyard.process.meter import find_meter
    from steelyard.store.home import Home
    from steelyard.suites.code.curation import curate as curating
    from steelyard.suites.code.curation.report import curation_report
    from steelyard.suites.code.curation.selection import Criteria
    from steelyard.suites.code.curation.trial_inputs import bounds_for

    if (model := chosen()) and generators:
        raise InputError("Give either --generators, or a --model to write them.")
    if not model and (estimate or generation.keywords["id_range"]):
        raise InputError(
            "--estimate and --id-range are for a --model. Leave them out, or name one."
        )
    asked = model and generation(model=model, order=order())
    counter = find_meter(meter)
    request = curating.CurationRequest(
        samples=list(map(_expanded, samples)),
        tasks=tasks,
        generators=_expanded(generators) if generators else asked,
        sanitize=sanitize,
        criteria=Criteria(
            min_solutions=min_solutions,
            min_instructions=min_instructions,
            max_variation=max_variation,
            min_clusters=min_clusters,
            base=base,
        ),
        bounds=bounds_for(counter, time_limit, max_input_mb),
        seed=seed,
        judging=judging(),
        meter=counter,
        output_file=_expanded(output_file),
    )
    if estimate:
        return show_estimate(curating.problems_to_estimate(request, Home()), asked, as_json)
    with progress_bar("Judging, then measuring") as show_progress:
        result = curating.curate(request, Home(), show_progress)
    show(curation_report(result), as_json=as_json)
    if not result.kept:
        raise Exit(1)
    return None


def _expanded(path: Path) -> Path:
    return Path(os.path.expanduser(path))
