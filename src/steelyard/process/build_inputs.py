"""What a command has read, and whether all that is still as it was."""

import errno
import hashlib
import json
import marshal
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.process import tracer
from steelyard.process.launch import Command, Measured, require_launcher
from steelyard.process.tracer import Inputs, state_of

# They say only who started the command.
_CALLERS_VARIABLES = ("_", "PWD", "OLDPWD", "SHLVL", "STEELYARD_WORKER", "PYTEST_CURRENT_TEST")


def watched(
    run: Callable[[Command], Measured], command: Command, own_folder: Path | None = None
) -> tuple[Measured, Inputs | None]:
    """The inputs lie outside `own_folder`. They are None unless all of them are known.

    A command that fails is run again unwatched, as some cannot bear a tracer.
    """
    require_launcher()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report")
        settings = str(report), str(own_folder or scratch), _filter().hex()
        words = [sys.executable, "-I", "-S", tracer.__file__, *settings, *command.arguments]
        measured = run(replace(command, arguments=words))
        if not measured.failure:
            return measured, marshal.loads(report.read_bytes())
    return measured if measured.status is None else run(command), None


def are_unchanged(inputs: Inputs | None) -> bool:
    return inputs is not None and all(state_of(*each[:2]) == each[2] for each in inputs)


def environment_digest() -> str:
    """No tracer sees which variables a program reads, so all of them count."""
    return digest_json({k: v for k, v in os.environ.items() if k not in _CALLERS_VARIABLES})


def remember(record: Path, result: str, inputs: Inputs | None, condition: str = "") -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=record.parent, prefix=".") as temporary:
        (fresh := Path(temporary, "record")).write_text(json.dumps([result, inputs, condition]))
        fresh.replace(record)


def recalled(record: Path, condition: str = "") -> tuple[str, Inputs] | None:
    """What was remembered under that condition, if its inputs are unchanged."""
    with suppress(FileNotFoundError, ValueError):
        result, inputs, its_condition = json.loads(record.read_bytes())
        if its_condition == condition and are_unchanged(inputs):
            return result, inputs
    return None


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _filter() -> bytes:
    """Empty on a processor that seccompy does not know, so that nothing is watched."""
    from seccompy import Filter, UnsupportedError

    rules = Filter()
    try:
        for tag, (name, _) in enumerate(tracer.CALLS):
            with suppress(ValueError):  # Arm has only the `...at` forms
                rules.trace(name, tag)
        # A ring opens files unseen. On this error its users make ordinary calls.
        rules.errno("io_uring_setup", errno.ENOSYS)
        return rules.program
    except UnsupportedError:
        return b""
