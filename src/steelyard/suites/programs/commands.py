"""Times any commands side by side: the work behind `steelyard time`."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.engine.machine_lock import machine_to
from steelyard.engine.wire import IN_WORKER
from steelyard.process.launch import Command
from steelyard.process.rounds import Agreement
from steelyard.store.home import Home
from steelyard.suites.programs.timing import Heat, Method, Timed, run_heat

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$`])*\"""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"[|&;<>()$`*?~#\[\n]|^\s*\w+=")
_BUILT_IN = ("cd", "exit", "exec", "export", ":", ".", "ulimit", "set", "eval", "!", "{")


class TimedCommands(NamedTuple):
    names: list[str]
    timed: Timed
    through_shell: bool


def time_commands(
    texts: Sequence[str],
    method: Method,
    agreement: Agreement | None,
    stdin: Path | None,
    home: Home,
) -> TimedCommands:
    """Each is compared with the first. If one needs a shell, all get one, to be timed alike."""
    if stdin and not stdin.is_file():
        raise InputError(f"--input names {stdin}, which is not a file.")
    through_shell = any(map(_needs_a_shell, texts))
    commands = {}
    for number, text in enumerate(texts, 1):
        arguments = ["/bin/sh", "-c", text] if through_shell else _words(text)
        name = f"{text} ({number})" if texts.count(text) > 1 else text
        commands[name] = Command(
            arguments, {IN_WORKER: str(os.getpid())}, stdin=str(stdin or os.devnull)
        )
    first, *others = names = list(commands)
    heat = Heat(commands=commands, pairs=[(first, other) for other in others])
    with machine_to(home, itself=True):
        return TimedCommands(names, run_heat(heat, method, agreement), through_shell)


def _needs_a_shell(text: str) -> bool:
    return bool(_FOR_A_SHELL.search(_QUOTED.sub("x", text))) or text.split()[:1] in (
        [name] for name in _BUILT_IN
    )


def _words(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"The command {text!r} cannot be split into words: {error}.") from None
    if not words or not (program := shutil.which(words[0])):
        is_a_file = words and "/" in words[0] and os.path.isfile(words[0])
        fix = "Allow it with chmod +x" if is_a_file else "Check its path, and quote each command"
        raise InputError(f"The command {text!r} names no program that can be run. {fix}.")
    with suppress(PermissionError), open(program, "rb") as file:
        if re.fullmatch(rb"#!.*\r\n", file.readline(200)):
            raise InputError(
                f"{program} has Windows line ends, so it cannot start. Save it with LF."
            )
    return [program, *words[1:]]
