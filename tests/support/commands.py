"""Runs the real command line, and watches the processes that it leaves."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
STEELYARD = [sys.executable, "-P", "-m", "steelyard"]


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is missing")
    return path


def steelyard(*arguments, status=0, cwd=None, **environment):
    done = subprocess.run(
        [*STEELYARD, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        stdin=subprocess.DEVNULL,
        timeout=600,
    )
    assert done.returncode == status, done.stderr
    return done


def steelyard_json(*arguments, **options):
    return json.loads(steelyard(*arguments, "--json", **options).stdout)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def read_each(processes, read):
    """What `read` says of each process, but for those that have ended since they were listed."""
    found = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found[process] = read(process)
    return found


def still_running(processes):
    alive = read_each(processes, lambda p: p.is_running() and p.status() != psutil.STATUS_ZOMBIE)
    return [process for process in alive if alive[process]]
