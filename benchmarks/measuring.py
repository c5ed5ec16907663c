"""Times whole commands, and prints results as Markdown tables."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from steelyard.process.machine import processor, usable_cores

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
STEELYARD = str(Path(sys.executable).with_name("steelyard"))
WORKERS = 2


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float

    def __str__(self):
        return f"{self.wall_s:.2f} / {self.cpu_s:.1f}"


def busy_s():
    """CPU time of the whole machine, as killed and orphaned processes escape `wait4`."""
    user, nice, system, _, _, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, irq, softirq))) / os.sysconf("SC_CLK_TCK")


def timed(command, environment=None):
    with tempfile.TemporaryFile() as log:
        cpu_s, start = busy_s(), time.perf_counter()
        status = subprocess.call(
            [str(word) for word in command],
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        timing = Timing(time.perf_counter() - start, busy_s() - cpu_s)
        if status:
            log.seek(0)
            sys.exit(f"{command} ended with {status}:\n{log.read().decode()[-2000:]}")
    return timing


def peak_memory(command, environment=None):
    """The most bytes resident at once in the command, its workers and their fork servers.

    The servers' children are samples, and do not count. Pages that processes share count for each.
    """
    peak, environment = 0, {**os.environ, **(environment or {})}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, command)), env=environment, **quiet) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                workers = run.children()
                servers = [server for worker in workers for server in worker.children()]
                peak = max(peak, sum(each.memory_info().rss for each in (run, *workers, *servers)))
            time.sleep(0.02)
    assert run.returncode == 0
    return peak


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def print_machine():
    print(f"{processor()}, {usable_cores()} cores, Python {sys.version.split()[0]}\n")


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
