"""A sandbox's settings, and whether this machine can enforce them."""

import platform
import sys
from typing import Literal

from msgspec import Struct

from steelyard.core.errors import UnsupportedError

SandboxMode = Literal["on", "none"]

MAX_THREADS = 256
MAX_OPEN_FILES = 64
MAX_FILE_BYTES = 64 << 20
MAX_SCRATCH_BYTES = 256 << 20
MAX_SCRATCH_ENTRIES = 4096
KEPT_OUTPUT_BYTES = 4096
STACK_BYTES = 8 << 20


class Sandbox(Struct, frozen=True, kw_only=True):
    """With mode `none` the caps still hold, but files, network and processes are open."""

    mode: SandboxMode = "on"
    memory_bytes: int | None = 4 << 30
    hidden: tuple[str, ...] = ()
    """Paths to keep unreadable even if they lie among the libraries that code may read."""


class Feature(Struct, frozen=True):
    name: str
    available: bool
    detail: str


def kernel_features() -> list[Feature]:
    """What the sandbox needs of the kernel, and what this one has."""
    system = Feature("Linux", sys.platform == "linux", f"{platform.system()} {platform.release()}")
    if not system.available:
        return [system]
    return [system, _landlock(), _seccomp()]


def require(mode: SandboxMode) -> None:
    """Raise unless untrusted code can run here in this mode."""
    if sys.platform != "linux":
        raise UnsupportedError(
            "Judging code needs Linux. Run Steelyard in a Linux machine or container."
        )
    if mode == "none":
        return
    if missing := [feature for feature in kernel_features() if not feature.available]:
        raise refusal("; ".join(f"{feature.name} is {feature.detail}" for feature in missing))


def refusal(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"The sandbox cannot run on this machine: {cause}. Use another kernel or, only inside a "
        "throw-away container, pass --sandbox none."
    )


def _landlock() -> Feature:
    import landlockpy

    try:
        version = landlockpy.abi_version()
    except OSError as error:
        return Feature("Landlock", False, f"blocked ({error.strerror})")
    absent = "missing (it needs Linux 5.13 or later, with Landlock enabled)"
    return Feature("Landlock", version > 0, f"version {version}" if version else absent)


def _seccomp() -> Feature:
    import seccompy

    try:
        available = seccompy.supported()
    except OSError as error:
        return Feature("seccomp", False, f"blocked ({error.strerror})")
    absent = "missing (it needs an x86-64 or Arm64 kernel with seccomp filters)"
    return Feature(
        "seccomp", available, f"filters on {platform.machine()}" if available else absent
    )
