"""Counting instructions by simulation: Valgrind's command line, and the counts in its log."""

import re
import select
import shutil
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

RESERVED_DESCRIPTORS = range(512, 524)
"""Valgrind keeps its own files in the last twelve below the limit that it starts with."""
MEMORY_BYTES = 1 << 30
"""Address space for Valgrind itself."""
# A `rep movsb` counts once for each byte, which no processor spends.
TUNABLES = ":".join(f"glibc.cpu.x86_rep_{op}_threshold={1 << 40}" for op in ("movsb", "stosb"))

_COUNT = re.compile(rb"^==(\d+)== I +refs: +([\d,]+)$", re.MULTILINE)
_OPTIONS = (
    "--tool=cachegrind",
    "--command-line-only=yes",
    "--cache-sim=no",
    "--branch-sim=no",
    "--cachegrind-out-file=/dev/null",
    "--read-inline-info=no",
    "--fair-sched=try",
    "--vgdb=no",
    f"--main-stacksize={1 << 30}",  # a program cannot raise it later, as it could natively
    # Unused, but made all the same. At the real size it would slow every fork.
    *(f"--{cache}=32768,2,64" for cache in ("I1", "D1", "LL")),
)
_LONGEST_LINE = 4096


def valgrind() -> str:
    return shutil.which("valgrind") or "valgrind"


def own_files() -> list[Path]:
    """What must be readable for Valgrind to start. Debian's is a script beside the real one."""
    program = Path(valgrind()).resolve()
    prefix = program.parents[1]
    tools = [prefix / "libexec" / "valgrind", *prefix.glob("lib*/valgrind")]
    return [Path("/bin/sh"), *program.parent.glob("valgrind*"), *tools]


def confined_command(log: int, ruleset: int | None) -> list[str]:
    """To go before a program's own command line."""
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("simulator_start.py"))]
    confinement = [str(RESERVED_DESCRIPTORS.stop), str(-1 if ruleset is None else ruleset)]
    return [*script, *confinement, valgrind(), *_OPTIONS, f"--log-fd={log}"]


def tracing_command(logs: Path) -> list[str]:
    """For a trusted command. Each of its processes leaves a log in that folder."""
    return [valgrind(), *_OPTIONS, "--trace-children=yes", f"--log-file={logs}/%p"]


def counts_in(log: bytes) -> list[tuple[int, int]]:
    """Each process's id and count."""
    return [(int(pid), int(count.replace(b",", b""))) for pid, count in _COUNT.findall(log)]


class Log:
    """Each process that ends writes its count here, which includes its parent's up to the fork.

    It is a socket, as a file or a pipe could be opened again through /proc.
    """

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._counts: list[tuple[int, int]] = []
        self._rest = b""
        self._lock = threading.Lock()
        # A process that writes warnings must never wait for us to read them.
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def peek(self) -> list[tuple[int, int]]:
        """The id and the count of each process that has ended, in order."""
        self._read()
        with self._lock:
            return self._counts[:]

    def forget_all_but_last(self) -> None:
        self._read()
        with self._lock:
            del self._counts[:-1]

    def close(self) -> None:
        self.theirs.close()
        self._ours.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._ours.close()

    def _keep_reading(self) -> None:
        poller = select.poll()
        poller.register(self._ours, select.POLLIN)
        while poller.poll() and self._read():
            pass

    def _read(self) -> bool:
        """False once nothing more can come."""
        with self._lock, suppress(BlockingIOError):
            while data := self._ours.recv(1 << 16, socket.MSG_DONTWAIT):
                lines, _, rest = (self._rest + data).rpartition(b"\n")
                self._rest = rest[-_LONGEST_LINE:]
                self._counts += counts_in(lines)
            return False
        return True
