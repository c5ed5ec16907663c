"""`steelyard code`: score programs that a model wrote."""

import os
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from steelyard.cli import code_samples
from steelyard.cli.flags import words_in
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import (
    EstimateFlag,
    generation_options,
    model_options,
    order_options,
)
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.suites.code.generation import GenerationRequest
    from steelyard.suites.code.settings import JudgeSettings
    from steelyard.suites.code.tasks import DatasetChoice

app = typer.Typer(help="Score programs that a model wrote.", no_args_is_help=True)

Group = Callable[..., Any]
SamplesOption = Annotated[
    Path | None, Option(help="A JSONL or JSON file, or a folder of programs. Or give --model.")
]
SanitizeOption = Annotated[
    bool | None,
    Option(help="Extract code from every sample, or from none. By default, from chat replies."),
]
AgainFlag = Annotated[
    bool, Option("--i-just-wanna-run", help="Judge again, ignoring cached verdicts.")
]


class SandboxChoice(StrEnum):
    ON = "on"
    NONE = "none"


def dataset_options(
    dataset: Annotated[str, Option(help="humaneval, mbpp, or a file of your own tasks.")],
    mini: Annotated[bool, Option("--mini", help="Use the Mini variant.")] = False,
    noextreme: Annotated[bool, Option("--noextreme", help="Use the NoExtreme variant.")] = False,
    version: Annotated[str, Option(help="The dataset's version, such as v0.1.10.")] = "default",
) -> "DatasetChoice":
    from steelyard.suites.code.tasks import DatasetChoice

    return DatasetChoice(dataset, mini, noextreme, version)


def judge_options(
    base_only: Annotated[bool, Option("--base-only", help="Skip the plus tests.")] = False,
    test_details: Annotated[
        bool, Option("--test-details", help="List every failing input, not only the first.")
    ] = False,
    min_time_limit: Annotated[float, Option(help="Least CPU seconds for a test.")] = 1.0,
    gt_time_limit_factor: Annotated[
        float, Option(help="A test's limit, as a multiple of the reference's time.")
    ] = 4.0,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
) -> "JudgeSettings":
    from steelyard.suites.code.settings import JudgeSettings, Limits

    return JudgeSettings(
        limits=Limits(min_time_limit_s=min_time_limit, gt_time_limit_factor=gt_time_limit_factor),
        base_only=base_only,
        test_details=test_details,
        sandbox="none" if sandbox is SandboxChoice.NONE else "on",
    )


_ASKING: dict[str, Group] = {
    "chosen": model_options,
    "order": order_options,
    "generation": generation_options,
}


@app.command()
@with_options(tasks=dataset_options, judging=judge_options, **_ASKING)
def evaluate(
    *,
    tasks: Group,
    samples: SamplesOption = None,
    sanitize: SanitizeOption = None,
    judging: Group,
    parallel: ParallelOption = None,
    i_just_wanna_run: AgainFlag = False,
    output_file: Annotated[
        Path | None, Option(help="For the verdicts. By default, NAME_eval_results.json.")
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
    model = chosen()
    check_one_source(samples, model, generation)
    if estimate:
        return _estimate(tasks(), _request(model, order, generation), as_json)
    _start_workers(parallel)
    from steelyard.store.home import Home
    from steelyard.suites.code.evaluate import CodeRequest, evaluate_samples
    from steelyard.suites.code.report import code_report
    from steelyard.suites.code.settings import DEFAULT_KS

    request = CodeRequest(
        dataset=tasks(),
        samples=Path(os.path.expanduser(samples))
        if samples
        else _request(model, order, generation),
        sanitize=sanitize,
        settings=judging(),
        ks=_ks(k) if k else DEFAULT_KS,
        workers=parallel,
        refresh=i_just_wanna_run,
        output_file=output_file and Path(os.path.expanduser(output_file)),
    )
    with progress_bar("Judging" if samples else "Generating and judging") as show_progress:
        result = evaluate_samples(request, Home(), show_progress)
    return show(code_report(result), as_json=as_json)


@app.command()
@with_options(tasks=dataset_options, **_ASKING)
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
    request = _request(chosen(), order, generation)
    if estimate:
        return _estimate(tasks(), request, as_json)
    from steelyard.store.home import Home
    from steelyard.suites.code.generation import generate
    from steelyard.suites.code.report import generation_report

    with progress_bar("Generating") as show_progress:
        generated = generate(tasks(), request, sanitize, Home(), show_progress)
    return show(generation_report(generated), as_json=as_json)


app.command()(code_samples.sanitize)
app.command()(code_samples.syncheck)


def check_one_source(samples: Path | None, model: Any, generation: Any) -> None:
    if (model is None) == (samples is None):
        raise InputError("Give either --samples, to judge a file, or --model, to ask a model.")
    if samples and generation.keywords["id_range"]:
        raise InputError("--id-range chooses the tasks to ask a model. Leave it out for --samples.")


def _request(model: Any, order: Group, generation: Group) -> "GenerationRequest":
    if model is None:
        raise InputError("Name the model to ask, with --model.")
    request: GenerationRequest = generation(model=model, order=order())
    return request


def _estimate(dataset: "DatasetChoice", request: "GenerationRequest", as_json: bool) -> None:
    from steelyard.report.generation import estimate_report
    from steelyard.store.home import Home
    from steelyard.suites.code.generation import estimate
    from steelyard.suites.code.tasks import open_tasks

    home = Home()
    show(estimate_report(estimate(open_tasks(dataset, home).tasks, request, home)), as_json=as_json)


def _start_workers(count: int | None) -> None:
    """With the judge imported, and before the database is."""
    import steelyard.engine.reducing
    import steelyard.suites.code.benchmark  # noqa: F401
    from steelyard.engine.pool import fork_spares
    from steelyard.process.sandbox import kernel_features

    kernel_features()  # loads the sandbox's bindings once, for all of them
    fork_spares(count)


def _ks(given: list[str]) -> list[int]:
    words = [word for text in given for word in words_in(text)]
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise InputError(f"--k is {' '.join(given)!r}. Give whole numbers, such as 1,10.")
    return sorted(set(map(int, words)))
