"""`steelyard programs`: build, verify and time whole programs."""

import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from steelyard.cli.flags import words_in
from steelyard.cli.groups import with_options
from steelyard.cli.output import JsonFlag, MeterOption, progress_bar, show
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.suites.programs.choice import Choice
    from steelyard.suites.programs.gate import Gate

app = typer.Typer(help="Build, verify and time whole programs.", no_args_is_help=True)

Group = Callable[..., Any]
FilterOption = Annotated[
    str | None, Option("--filter", help="Only programs with this in BENCHMARK/PROGRAM.")
]
TimeoutOption = Annotated[float, Option(help="Seconds for one run of a program.")]
PerfFlag = Annotated[bool, Option("--perf", help="Also count instructions, in one more run.")]
PinOption = Annotated[bool, Option(help="Run on one thread of each physical core.")]


class GateMetric(StrEnum):
    TIME = "time"
    RATIO = "ratio"
    INSTRUCTIONS = "instructions"


def choice_options(
    names: Annotated[list[str] | None, Argument(help="Benchmarks. By default, all.")] = None,
    suite: Annotated[
        Path | None, Option(help="A folder of NAME/benchmark.json. By default, the bundled one.")
    ] = None,
    variant: Annotated[list[str] | None, Option(help="Only these variants.")] = None,
    toolchains: Annotated[list[Path] | None, Option(help="A TOML file of toolchains.")] = None,
    toolchain: Annotated[
        str | None, Option(help="Build with this instead: clang, 'gcc -O3' or python=PROGRAM.")
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Ignore cached builds.")] = False,
    *,
    filter: str | None = None,
    against: str | None = None,
) -> "Choice":
    from steelyard.store.home import Home
    from steelyard.suites.programs.choice import Choice
    from steelyard.suites.programs.suite import Selection, open_suite

    variants = [word for text in variant or () for word in words_in(text)]
    names = [name.rstrip("/") for name in names or ()]
    return Choice(
        suite=open_suite(suite, Home(), toolchains or ()),
        selection=Selection(names=names, variants=variants, filter=filter),
        toolchain=toolchain,
        against=against,
        rebuild=rebuild,
    )


def gate_options(
    metric: Annotated[
        GateMetric | None,
        Option(case_sensitive=False, help="By default ratio, and instructions if both have them."),
    ] = None,
    threshold: Annotated[float, Option(help="The growth that counts, as a share.")] = 0.10,
    across_machines: Annotated[
        bool, Option("--across-machines", help="Compare raw times from different machines.")
    ] = False,
) -> "Gate":
    from steelyard.suites.programs.gate import Gate

    chosen: Any = metric and metric.value
    return Gate(metric=chosen, threshold=threshold, across_machines=across_machines)


@app.command("list")
@with_options(choice=choice_options)
def list_programs(*, choice: Group, filter: FilterOption = None, as_json: JsonFlag = False) -> None:
    """Show a suite's benchmarks, sizes and programs."""
    from steelyard.suites.programs.report import list_report

    show(report := list_report(choice(filter=filter)), as_json=as_json)
    _end(invalid=report.document["invalid"], failed=False)


@app.command()
@with_options(choice=choice_options)
def check(
    *,
    choice: Group,
    filter: FilterOption = None,
    variants_only: Annotated[bool, Option("--variants-only", help="Build no reference.")] = False,
    timeout: TimeoutOption = 60.0,
    as_json: JsonFlag = False,
) -> None:
    """Build each program, and verify its output at the check size."""
    from steelyard.process.rounds import Schedule
    from steelyard.store.home import Home
    from steelyard.suites.programs.checking import check_programs
    from steelyard.suites.programs.report import check_report

    timeout = Schedule(timeout_s=timeout).timeout_s
    checked = check_programs(choice(filter=filter), Home(), timeout, variants_only=variants_only)
    show(check_report(checked), as_json=as_json)
    _end(invalid=checked.invalid, failed=checked.failed)


@app.command()
@placed
@with_options(choice=choice_options, gating=gate_options)
def run(
    *,
    choice: Group,
    filter: FilterOption = None,
    mode: Annotated[
        str | None,
        Option(help="The size: check, small, quick or full. By default small, or quick."),
    ] = None,
    repeats: Annotated[
        int | None, Option(help="Rounds. By default 3, or as many as a gate or a baseline needs.")
    ] = None,
    perf: PerfFlag = False,
    meter: MeterOption = "auto",
    output: Annotated[
        Path | None, Option(help="Write the results, to serve as a baseline.")
    ] = None,
    compare: Annotated[Path | None, Option(help="Gate against this baseline.")] = None,
    against: Annotated[
        str | None, Option(help="Gate against this toolchain, or this other copy of the suite.")
    ] = None,
    gating: Group,
    max_time: Annotated[
        float | None, Option(help="Seconds for each benchmark's rounds. For a gate, 30.")
    ] = None,
    precision: Annotated[
        float, Option(min=0, help="An interval that is enough, as a share.")
    ] = 0.02,
    timeout: TimeoutOption = 3600.0,
    pin: PinOption = True,
    as_json: JsonFlag = False,
) -> None:
    """Build, verify and time programs, in interleaved rounds."""
    from steelyard.process.rounds import Schedule
    from steelyard.store.files import writable
    from steelyard.suites.programs.report import run_report
    from steelyard.suites.programs.results import read_results, write_results
    from steelyard.suites.programs.running import RunRequest, run_programs

    output, compare = (path and Path(os.path.expanduser(path)) for path in (output, compare))
    if against and compare:
        raise InputError("--against and --compare each name what to gate against. Give one.")
    if output and not writable(output):
        raise InputError(f"The results cannot be written to {output}. Give another --output.")
    gate = gating()
    request = RunRequest(
        choice=choice(filter=filter, against=against),
        mode=mode,
        schedule=Schedule(rounds=repeats, time_s=max_time, timeout_s=timeout, pinned=pin),
        precision=precision,
        meter=meter if perf or gate.metric == "instructions" else None,
        gate=gate,
        baseline=read_results(compare) if compare else None,
        is_saved=bool(output),
    )
    with progress_bar("Timing") as show_progress, open_venue() as venue:
        ran = run_programs(request, venue, show_progress)
    findings = ran.findings
    # Growth that the gate has not cleared must not become the baseline that the next run passes.
    replaces_baseline = output and compare and output.resolve() == compare.resolve()
    if output and replaces_baseline and findings and not findings.is_clear:
        output = output.with_suffix(".failed.json")
    if output:
        write_results(output, ran.results)
    show(run_report(ran, output), as_json=as_json)
    says_nothing = findings and findings.says_nothing and not ran.failed
    _end(
        invalid=ran.has_invalid or says_nothing,
        failed=ran.failed or (findings and findings.regressions),
    )


@app.command()
@with_options(gating=gate_options)
def compare(
    *,
    old: Annotated[Path, Argument(help="The baseline.")],
    new: Annotated[Path, Argument(help="The results to gate.")],
    gating: Group,
    as_json: JsonFlag = False,
) -> None:
    """Exit 1 if NEW has grown beyond the threshold and the noise, or has lost a program."""
    from steelyard.suites.programs.gate import compare_results
    from steelyard.suites.programs.report import gate_report
    from steelyard.suites.programs.results import read_results

    findings = compare_results(read_results(old), read_results(new), gating())
    show(gate_report(findings), as_json=as_json)
    _end(invalid=findings.says_nothing, failed=findings.regressions)


@app.command()
@with_options(choice=choice_options)
def dump(
    *,
    choice: Group,
    stages: Annotated[str, Option(help="Such as asm,llvm-ir. By default, all.")] = "",
    filter: Annotated[str | None, Option(help="Only functions with this in their name.")] = None,
    output: Annotated[Path, Option(help="The folder to write to.")] = Path("dump"),
    as_json: JsonFlag = False,
) -> None:
    """Write toolchains' intermediate code and assembly, and the reference's disassembly."""
    from steelyard.store.home import Home
    from steelyard.suites.programs.dumping import DumpRequest, dump_programs
    from steelyard.suites.programs.report import dump_report

    folder = Path(os.path.expanduser(output))
    request = DumpRequest(choice=choice(), stages=words_in(stages), function=filter, folder=folder)
    dumped = dump_programs(request, Home())
    show(dump_report(dumped), as_json=as_json)
    _end(invalid=False, failed=dumped.failed)


def _end(*, invalid: object, failed: object) -> None:
    if invalid or failed:
        raise typer.Exit(InputError.exit_status if invalid else 1)
