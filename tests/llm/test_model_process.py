import os
import signal
import subprocess
import sys
from importlib import import_module

import psutil
import pytest
from support.commands import descendants, still_running, wait_until

from steelyard.llm.backends.model_process import ModelProcess
from steelyard.llm.faults import ModelError


def test_a_librarys_error_is_one_line_and_a_crash_is_a_fault():
    process = ModelProcess("m", import_module, "os")
    with pytest.raises(ModelError, match=r"^m could not be run: FileNotFoundError: "):
        process.call("stat", "")
    with pytest.raises(ModelError, match="ended with status -9"):
        process.call("kill", process.call("getpid"), signal.SIGKILL)


def test_the_process_ends_with_its_owner_object():
    process = ModelProcess("m", import_module, "os")
    pid = process.call("getpid")
    assert pid != os.getpid()
    del process
    assert not psutil.pid_exists(pid)


def test_a_busy_process_and_its_children_end_when_the_command_is_killed():
    script = (
        f"from {ModelProcess.__module__} import ModelProcess; import importlib\n"
        "ModelProcess('m', importlib.import_module, 'subprocess').call('run', ['sleep', '60'])"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as command:
        wait_until(lambda: len(descendants(command.pid)) == 2)
        started = descendants(command.pid)
        command.kill()
    wait_until(lambda: not still_running(started), timeout_s=5)
