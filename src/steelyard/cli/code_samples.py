"""`steelyard code sanitize` and `steelyard code syncheck`: work on samples without judging."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import JsonFlag, show
from steelyard.core.errors import InputError

_SAMPLES_HELP = "A JSONL or JSON file, or a folder of programs."
_SamplesArgument = Annotated[Path | None, Argument(metavar="[SAMPLES]", help=_SAMPLES_HELP)]
_SamplesOption = Annotated[Path | None, Option(help="The same as SAMPLES.")]
_DatasetOption = Annotated[
    str | None, Option(help="humaneval, mbpp, or a file of tasks. By default, what the ids name.")
]


def sanitize(
    path: _SamplesArgument = None,
    samples: _SamplesOption = None,
    dataset: _DatasetOption = None,
    inplace: Annotated[bool, Option("--inplace", help="Replace the samples.")] = False,
    mbpp_version: Annotated[str, Option(help="The version of MBPP+, such as v0.2.0.")] = "default",
    output_file: Annotated[
        Path | None,
        Option(
            "--output-file", "--output", help="By default, NAME-sanitized.jsonl or DIR-sanitized."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Extract the program from each sample, and write them out."""
    from steelyard.store.home import Home
    from steelyard.suites.code.sanitizing import SanitizeRequest, sanitize_samples

    request = SanitizeRequest(
        samples=_samples_path(path, samples),
        dataset=dataset,
        mbpp_version=mbpp_version,
        inplace=inplace,
        output_file=output_file and Path(os.path.expanduser(output_file)),
    )
    show(sanitize_samples(request, Home()), as_json=as_json)


def syncheck(
    path: _SamplesArgument = None,
    dataset_name: Annotated[
        str | None, Argument(metavar="[DATASET]", help="The same as --dataset.")
    ] = None,
    samples: _SamplesOption = None,
    dataset: _DatasetOption = None,
    nsample_check: Annotated[int, Option(min=1, help="Samples that each task should have.")] = 1,
    verbose: Annotated[bool, Option("--verbose", help="Give each syntax error.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List missing tasks, empty samples and samples that do not compile. Exit 1 if any."""
    from steelyard.store.home import Home
    from steelyard.suites.code.syntax_check import check_report, check_samples

    if dataset and dataset_name:
        raise InputError("The dataset is given twice. Give it once, with --dataset.")
    given = _samples_path(path, samples)
    check = check_samples(given, dataset or dataset_name, nsample_check, Home())
    show(check_report(check, verbose=verbose), as_json=as_json)
    if not check.ok:
        raise typer.Exit(1)


def _samples_path(argument: Path | None, option: Path | None) -> Path:
    given = [path for path in (argument, option) if path]
    if len(given) != 1:
        raise InputError("Name the samples once, as an argument or with --samples.")
    return Path(os.path.expanduser(given[0]))
