"""The options and first steps that the `code` commands share."""

import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from steelyard.cli.model_options import generation_options, model_options, order_options
from steelyard.cli.output import ParallelOption, show
from steelyard.cli.place import fork_workers
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.suites.code.generation import GenerationRequest
    from steelyard.suites.code.settings import Judging
    from steelyard.suites.code.tasks import DatasetChoice, TaskSet

Group = Callable[..., Any]
SamplesOption = Annotated[
    Path | None, Option(help="A JSONL or JSON file, or a folder of programs. Or give --model.")
]
SanitizeOption = Annotated[
    bool | None,
    Option(help="Extract code from every sample, or from none. By default, from chat replies."),
]
TasksOption = Annotated[
    str | None, Option(help="A file of tasks, for the tests. By default, HumanEval+ and MBPP+.")
]


class SandboxChoice(StrEnum):
    ON = "on"
    NONE = "none"


def dataset_options(
    dataset: Annotated[
        str | None,
        Option(help="humaneval, mbpp, or a file of tasks. By default, what the samples' ids name."),
    ] = None,
    mini: Annotated[bool, Option("--mini", help="Use the Mini variant.")] = False,
    noextreme: Annotated[bool, Option("--noextreme", help="Use the NoExtreme variant.")] = False,
    version: Annotated[str, Option(help="The dataset's version, such as v0.1.10.")] = "default",
    *,
    samples: object = None,
) -> "DatasetChoice":
    from steelyard.suites.code.task_finder import dataset_named_by
    from steelyard.suites.code.tasks import DatasetChoice

    if dataset is None:
        if not isinstance(samples, Path):
            raise InputError("Give --dataset: humaneval, mbpp or a file of tasks.")
        dataset = dataset_named_by(samples)
    return DatasetChoice(dataset, mini, noextreme, version)


def judging_options(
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
    parallel: ParallelOption = None,
    i_just_wanna_run: Annotated[
        bool, Option("--i-just-wanna-run", help="Judge again, ignoring cached verdicts.")
    ] = False,
) -> "Judging":
    from steelyard.suites.code.settings import JudgeSettings, Judging, Limits

    settings = JudgeSettings(
        limits=Limits(min_time_limit_s=min_time_limit, gt_time_limit_factor=gt_time_limit_factor),
        base_only=base_only,
        test_details=test_details,
        sandbox="none" if sandbox is SandboxChoice.NONE else "on",
    )
    return Judging(settings=settings, workers=parallel, refresh=i_just_wanna_run)


ASKING: dict[str, Group] = {
    "chosen": model_options,
    "order": order_options,
    "generation": generation_options,
}


def samples_or_request(
    samples: Path | None, chosen: Group, order: Group, generation: Any
) -> "Path | GenerationRequest":
    model = chosen()
    if (model is None) == (samples is None):
        raise InputError("Give either --samples, to judge a file, or --model, to ask a model.")
    if samples is None:
        request: GenerationRequest = generation(model=model, order=order())
        return request
    if generation.keywords["id_range"]:
        raise InputError("--id-range chooses the tasks to ask a model. Leave it out for --samples.")
    return Path(os.path.expanduser(samples))


def show_estimate(tasks: "TaskSet", request: "Path | GenerationRequest", as_json: bool) -> None:
    from steelyard.report.generation import estimate_report
    from steelyard.store.home import Home
    from steelyard.suites.code.generation import estimate

    if isinstance(request, Path):
        raise InputError("--estimate is for a --model. Judging a file costs nothing.")
    show(estimate_report(estimate(tasks.tasks, request, Home())), as_json=as_json)


def start_workers(judging: Any, evaluator: str = "steelyard.suites.code.benchmark") -> None:
    from steelyard.process.sandbox import kernel_features

    kernel_features()  # loads the sandbox's bindings once, for all of them
    fork_workers(judging.keywords["parallel"], evaluator)
