"""Starts a fork server, and sandboxed children from it, one at a time."""

import ctypes
import marshal
import os
import resource
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from steelyard.core.errors import PlatformError
from steelyard.process import sandbox as caps
from steelyard.process.child import Child, next_reply
from steelyard.process.interpreter import import_path, own_path
from steelyard.process.memory_file import memory_file
from steelyard.process.sandbox import Sandbox
from steelyard.process.scratch import Scratch
from steelyard.process.zygote import DESCRIPTORS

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


class ForkServer:
    """A clean interpreter that forks a fresh, sandboxed process for each job.

    `harness` names a module with `read_job`, a `zygote.Entry`, and `warm_up`, which does once in
    the server what each child would otherwise do for the first time. The server dies with the
    thread that started it, and its child with it.
    """

    def __init__(self, harness: str, sandbox: Sandbox, preload: Sequence[str] = ()) -> None:
        self._scratch = Scratch()
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._confined = sandbox.mode == "on"
        with ExitStack() as passed:
            settings: dict[str, Any] = {
                "harness": harness,
                "parent": os.getpid(),
                "preload": list(preload),
                "control": passed.enter_context(theirs).fileno(),
                "own_path": own_path(),
                "import_path": list(import_path()),
                "limits": _resource_limits(sandbox),
                "ruleset": None,
            }
            if self._confined:
                settings |= self._confinement(sandbox, passed)
            self._process = self._spawn(settings)
        assert self._process.stdout
        with self._process.stdout as errors:
            first = next_reply(self._control)
            self._waiting_child = first and first.next_child
            if first is None:
                cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                self.close()
                if self._confined and "Error: [Errno" in cause:
                    raise caps.refusal(cause)
                raise PlatformError(f"The fork server did not start: {cause or 'it was killed'}.")

    @property
    def alive(self) -> bool:
        return self._waiting_child is not None and self._process.poll() is None

    @contextmanager
    def fork(self, memory: int) -> Iterator[Child]:
        """Run one job, whose data is in the file `memory`. On leaving, the child is gone."""
        channel, their_channel = socket.socketpair()
        output, their_output = os.pipe()
        # The child's ends stay open here too, so that its exit wakes us once, not three times.
        try:
            passed = DESCRIPTORS.pack(memory, their_channel.fileno(), their_output)
            with suppress(ConnectionError):  # `Child` reports a lost server
                self._control.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, passed)])
            assert self._waiting_child
            child = Child(self._waiting_child, self._control, channel, output, self._scratch)
            self._waiting_child = None
            try:
                yield child
            finally:
                child.stop(whole_group=not self._confined)
                # One that was killed as it waited has left its job to the next, so start anew.
                self._waiting_child = None if child.killed_by_another else child.successor
                self._scratch.empty()
        finally:
            channel.close()
            their_channel.close()
            os.close(output)
            os.close(their_output)

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()
        self._scratch.close()

    def _confinement(self, sandbox: Sandbox, passed: ExitStack) -> dict[str, Any]:
        # The bindings are heavy, so rules are compiled here and the server only installs them.
        from seccompy import syscall_nr

        from steelyard.process import landlock, seccomp

        rules = passed.enter_context(landlock.ruleset(self._scratch.path, sandbox.hidden))
        return {
            "ruleset": rules.fileno(),
            "seccomp_call": syscall_nr("seccomp"),
            "server_filter": seccomp.server_program(),
            "child_filter": seccomp.child_program(),
            "pid_placeholder": seccomp.PID_PLACEHOLDER,
        }

    def _spawn(self, settings: dict[str, Any]) -> "subprocess.Popen[bytes]":
        scratch = str(self._scratch.path)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with open(memory_file(), "w+b", buffering=0) as file, _fixed_addresses():
            file.write(marshal.dumps(settings))
            file.seek(0)
            descriptors = (file.fileno(), settings["control"], settings["ruleset"])
            return subprocess.Popen(
                [sys.executable, "-S", "-s", "-P", "-c", _BOOTSTRAP, str(file.fileno())],
                stdin=subprocess.DEVNULL,
                # Pipes, as a child's will be: Python notes at start-up whether they can seek.
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=scratch,
                env={**_ENVIRONMENT, **inherited, "HOME": scratch, "TMPDIR": scratch},
                pass_fds=[descriptor for descriptor in descriptors if descriptor is not None],
            )


def _resource_limits(sandbox: Sandbox) -> list[tuple[int, int]]:
    limits = [
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, caps.MAX_FILE_BYTES),
        (resource.RLIMIT_NOFILE, caps.MAX_OPEN_FILES),
        (resource.RLIMIT_STACK, caps.STACK_BYTES),
    ]
    if sandbox.memory_bytes is not None:
        limits.append((resource.RLIMIT_AS, sandbox.memory_bytes))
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
