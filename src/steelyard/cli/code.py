"""`steelyard code`: score programs that a model wrote."""

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.core.errors import IncompleteError, InputError

app = typer.Typer(help="Score programs that a model wrote.", no_args_is_help=True)


class SandboxChoice(StrEnum):
    ON = "on"
    NONE = "none"


@app.command()
def evaluate(
    dataset: Annotated[str, Option(help="humaneval, mbpp, or a file of your own tasks.")],
    samples: Annotated[Path, Option(help="A JSONL or JSON file, or a folder of programs.")],
    base_only: Annotated[bool, Option("--base-only", help="Skip the plus tests.")] = False,
    parallel: ParallelOption = None,
    i_just_wanna_run: Annotated[
        bool, Option("--i-just-wanna-run", help="Judge again, ignoring cached verdicts.")
    ] = False,
    test_details: Annotated[
        bool, Option("--test-details", help="List every failing input, not only the first.")
    ] = False,
    min_time_limit: Annotated[float, Option(help="Least CPU seconds for a test.")] = 1.0,
    gt_time_limit_factor: Annotated[
        float, Option(help="A test's limit, as a multiple of the reference's time.")
    ] = 4.0,
    mini: Annotated[bool, Option("--mini", help="Use the Mini variant.")] = False,
    noextreme: Annotated[bool, Option("--noextreme", help="Use the NoExtreme variant.")] = False,
    version: Annotated[str, Option(help="The dataset's version, such as v0.1.10.")] = "default",
    output_file: Annotated[
        Path | None, Option(help="For the verdicts. By default, NAME_eval_results.json.")
    ] = None,
    k: Annotated[
        list[str] | None, Option("--k", "-k", help="Each k of pass@k. By default, 1,10,100.")
    ] = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
    as_json: JsonFlag = False,
) -> None:
    """Judge samples on HumanEval+, MBPP+ or your own tasks, and print pass@k."""
    _start_workers(parallel)
    from steelyard.store.home import Home
    from steelyard.suites.code.evaluate import CodeRequest, evaluate_samples
    from steelyard.suites.code.report import code_report
    from steelyard.suites.code.settings import DEFAULT_KS, JudgeSettings, Limits
    from steelyard.suites.code.tasks import DatasetChoice

    limits = Limits(min_time_limit_s=min_time_limit, gt_time_limit_factor=gt_time_limit_factor)
    request = CodeRequest(
        dataset=DatasetChoice(dataset, mini, noextreme, version),
        samples=Path(os.path.expanduser(samples)),
        settings=JudgeSettings(
            limits=limits,
            base_only=base_only,
            test_details=test_details,
            sandbox="none" if sandbox is SandboxChoice.NONE else "on",
        ),
        ks=_ks(k) if k else DEFAULT_KS,
        workers=parallel,
        refresh=i_just_wanna_run,
        output_file=output_file and Path(os.path.expanduser(output_file)),
    )
    try:
        with progress_bar("Judging") as show_progress:
            result = evaluate_samples(request, Home(), show_progress)
    except IncompleteError as error:  # resuming it by its id would write no results file
        way_on = "The same command finishes the rest."
        raise IncompleteError(error.cause, error.evaluation_id, way_on) from None
    show(code_report(result), as_json=as_json)


def _start_workers(count: int | None) -> None:
    """With the judge imported, and before the database is."""
    import steelyard.engine.reducing
    import steelyard.suites.code.benchmark  # noqa: F401
    from steelyard.engine.pool import fork_spares
    from steelyard.process.sandbox import kernel_features

    kernel_features()  # loads the sandbox's bindings once, for all of them
    fork_spares(count)


def _ks(given: list[str]) -> list[int]:
    words = [word for text in given for word in re.split(r"[,\s]+", text.strip("[]() ")) if word]
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise InputError(f"--k is {' '.join(given)!r}. Give whole numbers, such as 1,10.")
    return sorted(set(map(int, words)))
