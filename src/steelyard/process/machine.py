"""Facts about this machine."""

import os
import platform
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path


@cache
def processor() -> str:
    with suppress(OSError), open("/proc/cpuinfo") as facts:
        for line in facts:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, ceil(int(quota) / int(period)))
    return cores or 1
