"""Starts a fork server, by itself or under a meter."""

import ctypes
import marshal
import os
import resource
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from steelyard.core.errors import PlatformError
from steelyard.process import cachegrind
from steelyard.process import sandbox as caps
from steelyard.process.child import Child, Tally
from steelyard.process.forker import Forker
from steelyard.process.interpreter import import_path, own_path
from steelyard.process.memory_file import holding
from steelyard.process.meter import Meter
from steelyard.process.sandbox import Sandbox
from steelyard.process.scratch import Scratch
from steelyard.process.tally import HardwareTally, SimulatedTally

_BOOTSTRAP = """\
import marshal, os, sys
with open(int(sys.argv[1]), "rb") as file:
    settings = marshal.load(file)
sys.path[:] = settings["own_path"]
try:
    from steelyard.process.zygote import serve
    serve(settings)
except BaseException as error:
    print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
finally:
    os._exit(1)  # an orderly exit would hand `free` the arenas that did not come from `malloc`
"""

_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
    # Each thread of a numerical library, and each malloc arena, counts against the memory limit.
    "MALLOC_ARENA_MAX": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Symbols that the server has bound need not be bound again in every child.
    "LD_BIND_NOW": "1",
    "GLIBC_TUNABLES": "glibc.malloc.trim_threshold=268435456:glibc.malloc.mmap_threshold=33554432",
}
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_ADDR_NO_RANDOMIZE = 0x0040000


class NotPrepared(Exception):
    """A branch did not get as far as its first child."""


class ForkServer(Forker):
    """A clean interpreter that forks a fresh, sandboxed process for each job.

    `harness` names a module. Its `read_job(memory, socket)` returns the untrusted part, to be
    called. Its `warm_up()` does once in the server what each child would otherwise do for the first
    time. The server dies with the thread that started it, and its child with it.

    A `branching` server takes no jobs. Its branches do, once the harness's `prepare(memory)` has
    run in them, and with a `meter` they count each child's instructions.
    """

    def __init__(
        self,
        harness: str,
        sandbox: Sandbox,
        preload: Sequence[str] = (),
        *,
        branching: bool = False,
        meter: Meter | None = None,
    ) -> None:
        control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        super().__init__(control, Scratch(), confined=sandbox.mode == "on")
        self._log = cachegrind.Log() if meter and meter.simulates else None
        self._count: Callable[[Child], Tally] | None = HardwareTally if meter else None
        if self._log:
            self._count = partial(SimulatedTally, log=self._log)
        with ExitStack() as passed:
            settings: dict[str, Any] = {
                "harness": harness,
                "parent": os.getpid(),
                "preload": list(preload),
                "control": passed.enter_context(theirs).fileno(),
                "own_path": own_path(),
                "import_path": list(import_path()),
                "limits": _resource_limits(sandbox, simulated=bool(self._log)),
                "ruleset": None,
                "branching": branching,
                "simulated": bool(self._log),
                "log": self._log and passed.enter_context(self._log.theirs).fileno(),
            }
            if self._confined:
                settings |= self._confinement(sandbox, passed)
            self._process = self._spawn(settings)
        assert self._process.stdout
        with self._process.stdout as errors:
            if not self.await_first_child():
                cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                self.close()
                if self._confined and "Error: [Errno" in cause:
                    raise caps.refusal(cause)
                raise PlatformError(f"The fork server did not start: {cause or 'it was killed'}.")

    @property
    def alive(self) -> bool:
        return super().alive and self._process.poll() is None

    @contextmanager
    def branch(self, memory: int, timeout_s: float) -> Iterator[Forker]:
        """A server that has prepared itself from the file `memory`. On leaving, it is gone."""
        with self.fork(memory, as_branch=True) as process:
            branch = Forker(process.channel, self._scratch, self._confined, self._count)
            if not branch.await_first_child(timeout_s):
                process.wait(0)
                cause = process.output.decode(errors="replace").strip().rpartition("\n")[2]
                raise NotPrepared(cause or "it died, or took too long")
            yield branch

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()
        self._scratch.close()
        if self._log:
            self._log.close()

    def _confinement(self, sandbox: Sandbox, passed: ExitStack) -> dict[str, Any]:
        # The bindings are heavy, so rules are compiled here and the server only installs them.
        from seccompy import syscall_nr

        from steelyard.process import landlock, seccomp

        rules = passed.enter_context(landlock.ruleset(self._scratch.path, sandbox.hidden))
        if self._log:
            landlock.allow_start(rules, cachegrind.own_files())
        return {
            "ruleset": rules.fileno(),
            "seccomp_call": syscall_nr("seccomp"),
            "server_filter": seccomp.server_program(simulated=bool(self._log)),
            "child_filter": seccomp.child_program(simulated=bool(self._log)),
            "pid_placeholder": seccomp.PID_PLACEHOLDER,
        }

    def _spawn(self, settings: dict[str, Any]) -> "subprocess.Popen[bytes]":
        scratch = str(self._scratch.path)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment = {**_ENVIRONMENT, **inherited, "HOME": scratch, "TMPDIR": scratch}
        simulator = []
        if self._log:
            simulator = cachegrind.confined_command(settings["log"], settings["ruleset"])
            environment["GLIBC_TUNABLES"] += f":{cachegrind.TUNABLES}"
        with open(holding(marshal.dumps(settings)), "rb") as file, _fixed_addresses():
            descriptors = (
                file.fileno(),
                *(settings[name] for name in ("control", "ruleset", "log")),
            )
            python = [sys.executable, "-S", "-s", "-P", "-c", _BOOTSTRAP, str(file.fileno())]
            return subprocess.Popen(
                [*simulator, *python],
                stdin=subprocess.DEVNULL,
                # Pipes, as a child's will be: Python notes at start-up whether they can seek.
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=scratch,
                env=environment,
                pass_fds=[descriptor for descriptor in descriptors if descriptor is not None],
            )


def _resource_limits(sandbox: Sandbox, *, simulated: bool) -> list[tuple[int, int]]:
    limits = [
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, caps.MAX_FILE_BYTES),
        (resource.RLIMIT_STACK, caps.STACK_BYTES),
    ]
    if not simulated:  # Valgrind lets nothing change the limit that it started with
        limits.append((resource.RLIMIT_NOFILE, caps.MAX_OPEN_FILES))
    if sandbox.memory_bytes is not None:
        more = cachegrind.MEMORY_BYTES if simulated else 0
        limits.append((resource.RLIMIT_AS, sandbox.memory_bytes + more))
    return limits


@contextmanager
def _fixed_addresses() -> Iterator[None]:
    """Start programs without address randomisation, where the kernel lets us.

    Python 3.11 hashes None by its address, so the order of a set would differ between servers.
    """
    personality = ctypes.CDLL(None).personality
    before = personality(0xFFFFFFFF)
    personality(before | _ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        personality(before)
