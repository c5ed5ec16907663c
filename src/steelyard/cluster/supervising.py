"""Keeps a Dask scheduler or worker running in a process of its own, which ends when this does."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import json

from steelyard.cluster.nodes import SchedulerRole, WorkerRole
from steelyard.core.errors import Outage

_REST_S = 0.5
_SECRETS = ("STEELYARD_DATABASE", "STEELYARD_TOKEN", "STEELYARD_CONFIG")


class Node:
    """Its credentials go through a pipe, so they are in no file, argument or variable."""

    def __init__(self, role: SchedulerRole | WorkerRole) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "steelyard.cluster.nodes"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in _SECRETS},
            start_new_session=True,
        )
        assert self._process.stdin
        self.pid = self._process.pid
        self._process.stdin.write(json.encode(role) + b"\n")
        self._process.stdin.flush()

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        if (said := self._process.stdout.readline().decode().strip()) != "ready":
            raise Outage(said or "it ended as it started")

    def has_ended(self, within_s: float | None) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(within_s)
        return self._process.returncode is not None

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self._process.communicate()


def keep_running(
    start: Callable[[], Node], attend: Callable[[Node], None], say: Callable[[str], None]
) -> None:
    """For ever. `attend` returns when the node has ended, or should be started afresh."""
    last = None
    while True:
        node = None
        try:
            node = start()
            node.wait_until_ready()
            last = None
            attend(node)
        except (Outage, OSError) as error:  # a machine may have no memory to spare for now
            if last != (last := str(error)):
                say(last)
        finally:
            if node:
                node.close()
        time.sleep(_REST_S)
