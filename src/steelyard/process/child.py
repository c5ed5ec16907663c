"""One sandboxed process, seen from outside: its messages, output, use of time, and end."""

import os
import select
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from steelyard.core.errors import PlatformError
from steelyard.process import sandbox as caps
from steelyard.process.scratch import Scratch
from steelyard.process.signals import SENT_BY_OTHERS
from steelyard.process.zygote import REPLY

_CHUNK_BYTES = 1 << 16


class Reply(NamedTuple):
    exit_code: int
    next_child: int


def next_reply(control: socket.socket) -> Reply | None:
    """None if the fork server is lost."""
    try:
        reply = control.recv(REPLY.size)
    except ConnectionError:
        return None
    return Reply(*REPLY.unpack(reply)) if reply else None


class Tally(Protocol):
    """A child's instructions. It is made before the child gets its job."""

    def total(self) -> int | None:
        """Once the child has ended. None if there is no count that can be trusted."""

    def close(self) -> None: ...


class Child:
    """Nothing that this reports rests on the child's word, except `received` and `output`."""

    def __init__(
        self,
        pid: int,
        control: socket.socket,
        channel: socket.socket,
        output: int,
        scratch: Scratch,
    ) -> None:
        self.received = bytearray()
        """What the child has sent and the caller has not yet removed."""
        self.output = b""
        """The start of its standard output and error."""
        self.exit_code: int | None = None
        self.killed_by_another = False
        """Whether it died of a signal that may well have come from another process."""
        self.successor: int | None = None
        self.tally: Tally | None = None
        self._control, self.channel, self._output = control, channel, output
        self._scratch = scratch
        self.pid = pid
        self._poller = select.poll()
        for descriptor in control, channel, output:
            self._poller.register(descriptor, select.POLLIN)

    @property
    def was_killed(self) -> bool:
        return self.exit_code == -signal.SIGKILL

    def wait(self, timeout_s: float) -> None:
        """Return once the child has sent or printed something, or ended, or the time is up."""
        for descriptor, _ in self._poller.poll(timeout_s * 1000):
            if descriptor == self._control.fileno():
                self._await_end()
                self.killed_by_another = self.exit_code in SENT_BY_OTHERS
                continue
            data = os.read(descriptor, _CHUNK_BYTES)
            if not data:  # it has shut its socket down
                self._poller.unregister(descriptor)
            elif descriptor != self._output:
                self.received += data
            elif room := caps.KEPT_OUTPUT_BYTES - len(self.output):
                self.output += data[:room]

    def send(self, data: bytes) -> None:
        # A child that has died or stopped reading is found out by its limits.
        with suppress(ConnectionError, BlockingIOError):
            self.channel.send(data, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def cpu_s(self) -> float:
        """CPU time of all its threads."""
        try:
            return time.clock_gettime((~self.pid << 3) | 2)  # what clock_getcpuclockid returns
        except OSError:
            raise _lost_server() from None

    def wants_cpu(self) -> bool:
        """Whether a thread is running or held up by the machine, not waiting of its own accord."""
        for thread in self._threads():
            with suppress(OSError):
                status = Path(f"/proc/{self.pid}/task/{thread}/stat").read_bytes()
                if status.rpartition(b") ")[2][:1] in b"RD":
                    return True
        return False

    def exceeded_cap(self) -> str | None:
        """The cap that it has passed, of those that the kernel does not enforce by itself."""
        if len(self._threads()) > caps.MAX_THREADS:
            return f"started more than {caps.MAX_THREADS} threads"
        if self._scratch.exceeds(caps.MAX_SCRATCH_BYTES, caps.MAX_SCRATCH_ENTRIES):
            return (
                f"wrote more than {caps.MAX_SCRATCH_BYTES >> 20} MiB "
                f"or {caps.MAX_SCRATCH_ENTRIES:,} files"
            )
        return None

    def interrupt(self, patience_s: float) -> None:
        """Ask it to end, which it may ignore, and wait a while for that."""
        deadline = time.monotonic() + patience_s
        if self.exit_code is None:
            os.kill(self.pid, signal.SIGTERM)
        while self.exit_code is None and (left_s := deadline - time.monotonic()) > 0:
            self.wait(left_s)
            self.received.clear()
        self.killed_by_another = False

    def stop(self, *, whole_group: bool) -> None:
        with suppress(ProcessLookupError):
            if self.exit_code is None:
                os.kill(self.pid, signal.SIGKILL)
            if whole_group:
                os.killpg(self.pid, signal.SIGKILL)
        if self.exit_code is None:
            self._await_end()

    def _threads(self) -> list[str]:
        try:
            return os.listdir(f"/proc/{self.pid}/task")
        except OSError as error:
            raise PlatformError(f"A sample could not be watched through /proc: {error}.") from None

    def _await_end(self) -> None:
        if (reply := next_reply(self._control)) is None:
            raise _lost_server()
        self.exit_code, self.successor = reply


def _lost_server() -> PlatformError:
    return PlatformError("A fork server was killed, or could not start another process.")
