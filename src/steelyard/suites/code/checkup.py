"""Finds out what works on this machine by trying it."""

import json
import platform
import sys
import tempfile
from pathlib import Path

from steelyard.core.errors import SteelyardError
from steelyard.core.wording import counted
from steelyard.process import sandbox
from steelyard.process.machine import processor, usable_cores
from steelyard.process.meter import find_meter
from steelyard.process.sandbox import Feature
from steelyard.store.database import Database
from steelyard.store.home import Home

_TASK = {
    "task_id": "checkup",
    "prompt": "",
    "entry_point": "check",
    "canonical_solution": "def check():\n    return True",
    "base_input": [[]],
}
_REFUSED = {
    "reading a file": "open({outside!r})",
    "writing a file": "open({outside!r}, 'a')",
    "opening a socket": "__import__('socket').socket()",
    "starting a process": "os.fork() or os._exit(0)",
    "signalling a process": "os.kill(os.getppid(), 0)",
}


def checkup() -> list[Feature]:
    return [
        Feature("Python", True, f"{platform.python_version()} at {sys.executable}"),
        Feature("Processor", True, f"{processor()}, {counted(usable_cores(), 'core')}"),
        _store(),
        *sandbox.kernel_features(),
        _sandbox(),
        _meter(),
    ]


def _store() -> Feature:
    try:
        with Database(Home()) as database:
            return Feature("Store", True, str(database.home.folder))
    except SteelyardError as error:
        return Feature("Store", False, str(error))


def _meter() -> Feature:
    """Only `code perf` and `code curate` need one, so its absence fails nothing."""
    try:
        return Feature("Meter", True, str(find_meter()))
    except SteelyardError as error:
        return Feature("Meter", True, f"none. {error}")


def _sandbox() -> Feature:
    try:
        sandbox.require("on")
        problem = _first_problem()
    except SteelyardError as error:
        problem = str(error)
    return Feature(
        "Sandbox", not problem, problem or f"ran a sample; refused {', '.join(_REFUSED)}"
    )


def _first_problem() -> str | None:
    from steelyard.suites.code.library import Judge

    with tempfile.TemporaryDirectory() as folder:
        tasks = Path(folder, "tasks.jsonl")
        tasks.write_text(json.dumps(_TASK))
        with Judge(tasks, workers=1) as judge:
            if failure := judge.judge("checkup", str(_TASK["canonical_solution"])).failure:
                return f"a right sample failed: {failure}"
            for action, code in _REFUSED.items():
                attempt = f"import os\n{code.format(outside=str(tasks))}"
                failure = judge.judge("checkup", attempt).failure
                if not failure or failure.kind != "blocked":
                    return f"{action} was not refused"
    return None
