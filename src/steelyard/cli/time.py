"""`steelyard time`: which of these commands is faster, and is the difference real?"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import Interrupted, JsonFlag, MeterOption, show
from steelyard.cli.programs import PerfFlag, PinOption, TimeoutOption
from steelyard.core.errors import InputError, PlatformError

_USUAL_TIME_S = 5.0
_SINGLE_COMMAND_TIME_S = 2.0


def time(
    commands: Annotated[list[str], Argument(help="Each in quotes. The first is the baseline.")],
    warmup: Annotated[int, Option(help="Rounds that are not timed.")] = 1,
    repeats: Annotated[int | None, Option(help="The most rounds.")] = None,
    max_time: Annotated[
        float | None, Option(help="Seconds for all rounds. By default 5, or 2 for one command.")
    ] = None,
    precision: Annotated[
        float, Option(min=0, help="An interval that is enough, as a share.")
    ] = 0.01,
    timeout: TimeoutOption = 600.0,
    check_output: Annotated[
        bool, Option("--check-output", help="Every run must print what the first command does.")
    ] = False,
    tolerance: Annotated[
        float | None, Option(min=0, help="The same, but numbers may differ by this much.")
    ] = None,
    input: Annotated[Path | None, Option(help="A file for standard input.")] = None,
    ignore_failure: Annotated[
        bool, Option("--ignore-failure", help="Time a command whatever its exit status.")
    ] = False,
    threshold: Annotated[
        float | None, Option(min=0, help="Exit 1 if a command is slower by more than this share.")
    ] = None,
    perf: PerfFlag = False,
    meter: MeterOption = "auto",
    pin: PinOption = True,
    as_json: JsonFlag = False,
) -> None:
    """Time commands in interleaved rounds, until their ratio is precise enough."""
    from msgspec.structs import replace

    from steelyard.process.meter import find_meter
    from steelyard.process.rounds import Agreement, Schedule
    from steelyard.stats.ratios import Stopping
    from steelyard.store.home import Home
    from steelyard.suites.programs.commands import time_commands
    from steelyard.suites.programs.report import time_report
    from steelyard.suites.programs.timing import ROUNDS_TO_GATE, Method

    if threshold is not None and len(commands) < 2:
        raise InputError("--threshold compares commands with the first. Give at least two.")
    schedule = Schedule(
        rounds=repeats, time_s=max_time, warm_up=warmup, timeout_s=timeout, pinned=pin
    )
    if repeats is None and max_time is None:
        usual_s = _USUAL_TIME_S if len(commands) > 1 else _SINGLE_COMMAND_TIME_S
        schedule = replace(schedule, time_s=usual_s)
        if threshold is not None:
            schedule = replace(schedule, least_rounds=ROUNDS_TO_GATE)
    method = Method(
        schedule=schedule,
        stopping=Stopping(threshold or 0.0, precision, max(len(commands) - 1, 1)),
        meter=find_meter(meter) if perf else None,
        any_status=ignore_failure,
    )
    agreement = Agreement(tolerance) if check_output or tolerance is not None else None
    try:
        result = time_commands(commands, method, agreement, input, Home())
    except Interrupted:
        raise PlatformError("Interrupted. No times are kept.") from None
    show(time_report(result, threshold or 0.0), as_json=as_json)
    ratios = result.timed.ratios.values()
    slower = threshold is not None and any(each.verdict(threshold) == "worse" for each in ratios)
    if slower or result.timed.failures:
        raise typer.Exit(1)
