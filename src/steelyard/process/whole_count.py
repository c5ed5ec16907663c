"""Counts the instructions of a whole command, with all its threads and children."""

import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from steelyard.core.errors import PlatformError
from steelyard.process import cachegrind, counters
from steelyard.process.launch import Command
from steelyard.process.meter import Meter
from steelyard.process.rounds import Runner


class Counts(NamedTuple):
    instructions: int | None = None
    cycles: int | None = None
    failure: str | None = None


def count_command(runner: Runner, name: str, command: Command, meter: Meter) -> Counts:
    """In one more run, whose output is verified like the others."""
    return (_simulated if meter.simulates else _in_hardware)(runner, name, command, meter)


def _in_hardware(runner: Runner, name: str, command: Command, meter: Meter) -> Counts:
    opened: list[counters.Counter] = []
    with ExitStack() as stack:

        def attach(pid: int) -> None:
            def open_counter(event: counters.Event) -> None:
                counter = counters.Counter(pid, event, from_exec=True)
                opened.append(stack.enter_context(closing(counter)))

            open_counter(counters.INSTRUCTIONS)
            with suppress(OSError):  # some hypervisors pass on no cycles
                open_counter(counters.CYCLES)

        _, failure = runner.run(name, command, before=attach)
        if failure:
            return Counts(failure=failure)
        try:
            instructions, *cycles = (counter.read() for counter in opened)
        except PlatformError as error:
            return Counts(failure=f"could not be counted. {error}")
        return Counts(instructions, cycles[0] if cycles else None)


def _simulated(runner: Runner, name: str, command: Command, meter: Meter) -> Counts:
    with tempfile.TemporaryDirectory() as logs:
        arguments = [*cachegrind.tracing_command(Path(logs)), *command.arguments]
        environment = {"GLIBC_TUNABLES": cachegrind.TUNABLES, **command.environment}
        traced = replace(command, arguments=arguments, environment=environment)
        run, failure = runner.run(name, traced, slowdown=4 * meter.slowdown)
        texts = [path.read_bytes() for path in Path(logs).iterdir()]
    if any(b"nrecognised instruction" in text for text in texts):
        return Counts(failure="uses an instruction that Valgrind lacks. Try without -march=native")
    total = sum(count for text in texts for _, count in cachegrind.counts_in(text))
    if failure or not total:
        return Counts(failure=f"{failure or run.failure or 'gave no count'} (under Valgrind)")
    return Counts(total)
