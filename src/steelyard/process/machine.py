"""Facts about this machine."""

import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import takewhile
from math import ceil
from pathlib import Path


@cache
def processor() -> str:
    with suppress(OSError), open("/proc/cpuinfo") as facts:
        return processor_from(takewhile(str.strip, facts))
    return platform.machine()


def processor_from(lines: Iterable[str]) -> str:
    """Most Arm processors have no name, only the numbers of their maker and their design."""
    facts = {name.strip(): fact.strip() for name, _, fact in (n.partition(":") for n in lines)}
    numbers = (facts[name] for name in ("CPU implementer", "CPU part") if name in facts)
    return facts.get("model name") or " ".join([platform.machine(), *numbers])


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, ceil(int(quota) / int(period)))
    return cores or 1


def physical_cores() -> list[int]:
    """One of the threads that this process may run on, for each core."""
    chosen: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        chosen.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(chosen.values())


def governor() -> str | None:
    with suppress(OSError):
        return Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").read_text().strip()
    return None
