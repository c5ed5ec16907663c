"""Runs any command in the sandbox: a compiler, or a program in any language."""

import fcntl
import marshal
import os
import resource
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from steelyard.core.errors import PlatformError
from steelyard.process import confined_start, lifeline
from steelyard.process import sandbox as caps
from steelyard.process.group import Group
from steelyard.process.memory_file import holding
from steelyard.process.scratch import Scratch
from steelyard.process.signals import SENT_BY_OTHERS
from steelyard.process.watch import Allowance, Budget, Overrun, Watch

if TYPE_CHECKING:
    from steelyard.process.observer import Observer

MAX_PRINTED_BYTES = 1 << 20
MAX_REPLY_BYTES = 16 << 20
TOO_MUCH_OUTPUT = "printed or returned too much"

_KEPT_ERROR_BYTES = 1 << 16
_MAX_OPEN_FILES = 1024
_INTERVAL_S = 0.02
_ENVIRONMENT = {"LC_ALL": "C.UTF-8", "TZ": "UTC"}


class Confinement(NamedTuple):
    sandbox: caps.Sandbox
    """Its `memory_bytes` caps resident memory, as some runtimes reserve far more than they use."""
    reads: Sequence[str]
    """What it may read and run, besides the system's libraries and programs."""
    compiler: bool = False
    """Whether it is one. Its effects are not observed."""
    starts_processes: bool = False


class Invocation(NamedTuple):
    arguments: Sequence[str]
    """The first is a path."""
    environment: Mapping[str, str]
    stdin: bytes = b""


@contextmanager
def confined(command: Invocation, rules: Confinement, scratch: Scratch) -> Iterator["Confined"]:
    """It works in `scratch`, reads requests on descriptor 3 and replies on 4. It ends with us."""
    with ExitStack() as stack:
        yield Confined(command, rules, scratch, stack)


class Confined:
    def __init__(
        self, command: Invocation, rules: Confinement, scratch: Scratch, stack: ExitStack
    ) -> None:
        self.printed, self.errors, self.replies = bytearray(), bytearray(), bytearray()
        """The caller removes what it has read. Of standard error only the start is kept."""
        self.exit_code: int | None = None
        self._unsent = bytearray()
        self._stack = stack
        self._poller = select.poll()
        leader = self._spawn(command, rules, scratch)
        self._observer, pid = self._await_start(leader, rules)
        most_bytes = rules.sandbox.memory_bytes
        group = Group(leader, None if rules.starts_processes else pid, scratch, most_bytes)
        self._watch = Watch(group, _INTERVAL_S)
        for source in *self._streams, self._control.fileno(), self._observer.listener.fileno():
            self._poller.register(source, select.POLLIN)

    def send(self, request: bytes) -> None:
        self._unsent += request
        self._poller.register(self._requests, select.POLLOUT)

    def take_effects(self) -> set[str]:
        """What it has attempted since the last time."""
        effects, self._observer.effects = self._observer.effects, set()
        return effects

    def run(self, limit_s: float, until: Callable[[], bool] = lambda: False) -> None:
        """Until then or its end, with all that it has printed by then. Raises `Overrun`."""
        allowance, budget = Allowance(limit_s, 0), Budget(float("inf"))
        self._watch.next_step()
        while self.exit_code is None and not until():
            for descriptor, event in self._poller.poll(max(self._watch.due_in_s(), 0) * 1000):
                self._attend(descriptor, event)
            if self.exit_code is None and self._watch.due_in_s() <= 0:
                self._watch.check(allowance, budget, in_overhead=False)
        for descriptor in self._streams:
            self._read(descriptor)

    def _attend(self, descriptor: int, event: int) -> None:
        if descriptor == self._control.fileno():
            self._note_end()
        elif descriptor == self._requests:
            with suppress(BlockingIOError):
                del self._unsent[: self._write()]
            if not self._unsent:
                self._poller.unregister(descriptor)
        elif not event & select.POLLIN:
            self._poller.unregister(descriptor)
        elif descriptor in self._streams:
            self._read(descriptor)
        else:
            self._observer.answer()

    def _write(self) -> int:
        try:
            return os.write(self._requests, self._unsent)
        except BrokenPipeError:
            return len(self._unsent)

    def _read(self, descriptor: int) -> None:
        """One read empties a pipe, which cannot be made larger than this."""
        with suppress(BlockingIOError):
            self._streams[descriptor] += os.read(descriptor, 1 << 16)
        del self.errors[_KEPT_ERROR_BYTES:]
        if len(self.printed) > MAX_PRINTED_BYTES or len(self.replies) > MAX_REPLY_BYTES:
            del self.printed[MAX_PRINTED_BYTES:]
            raise Overrun("cap", TOO_MUCH_OUTPUT)

    def _note_end(self) -> None:
        word, _, rest = self._control.recv(4096).decode(errors="replace").partition(" ")
        if word != "ended":
            raise PlatformError(f"A command could not run in the sandbox: {rest or 'it was lost'}.")
        self.exit_code = int(rest)
        if self.exit_code in SENT_BY_OTHERS and not self._observer.has_signalled:
            raise PlatformError("A program was killed from outside, perhaps for lack of memory.")

    def _spawn(self, command: Invocation, rules: Confinement, scratch: Scratch) -> int:
        """Returns the leader of its process group."""
        from steelyard.process import landlock

        confined_start.adopt_orphans()
        self._control, control = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._stack.enter_context(self._control)
        (requests, self._requests), (tied, held) = os.pipe(), os.pipe()
        printed, errors, replies = os.pipe(), os.pipe(), os.pipe()
        self._streams = {printed[0]: self.printed, errors[0]: self.errors, replies[0]: self.replies}
        for ours in held, self._requests, *self._streams:
            self._stack.callback(os.close, ours)
            os.set_blocking(ours, False)
        with ExitStack() as passed:
            moved_up = partial(_moved_up, passed)
            settings = marshal.dumps(_settings(command, rules, scratch))
            streams = (holding(command.stdin), printed[1], errors[1], requests, replies[1])
            theirs = list(map(moved_up, (*streams, control.detach(), tied, holding(settings))))
            if rules.sandbox.mode == "on":
                files = landlock.command_ruleset(scratch.path, rules.reads, rules.sandbox.hidden)
                theirs.append(moved_up(os.dup(passed.enter_context(files).fileno())))
            else:
                theirs.append(theirs[0])
            leader = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-S", confined_start.__file__],
                _library_path(),
                file_actions=[(os.POSIX_SPAWN_DUP2, each, n) for n, each in enumerate(theirs)],
                setsid=True,
                setsigmask=(),
            )
            self._stack.callback(_end_group, leader)
            lifeline.tie(theirs[confined_start.LIFELINE], leader)
        return leader

    def _await_start(self, leader: int, rules: Confinement) -> "tuple[Observer, int]":
        from steelyard.process import landlock
        from steelyard.process.observer import Observer

        message, passed, _, _ = socket.recv_fds(self._control, 4096, 1)
        word, _, rest = message.decode(errors="replace").partition(" ")
        if word != "started":
            raise PlatformError(f"The sandbox did not start: {rest or 'it was killed'}.")
        own = landlock.command_paths(rules.reads)
        observer = Observer(passed[0], leader, own, guarded=rules.sandbox.mode == "on")
        self._stack.enter_context(observer.listener)
        return observer, int(rest)


def _settings(command: Invocation, rules: Confinement, scratch: Scratch) -> dict[str, object]:
    from seccompy import syscall_nr

    from steelyard.process import seccomp

    folder, guarded = str(scratch.path), rules.sandbox.mode == "on"
    limits = [
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, caps.MAX_FILE_BYTES),
        (resource.RLIMIT_STACK, caps.STACK_BYTES),
        (resource.RLIMIT_NOFILE, _MAX_OPEN_FILES),
    ]
    if rules.sandbox.memory_bytes:  # in case we are held up while it grows
        limits.append((resource.RLIMIT_DATA, rules.sandbox.memory_bytes + (3 << 30)))
    places = {"HOME": folder, "TMPDIR": folder}
    return {
        "arguments": list(command.arguments),
        "environment": {**_ENVIRONMENT, **_library_path(), **places, **command.environment},
        "folder": folder,
        "package_folder": str(Path(__file__).parents[2]),
        "limits": limits,
        "guarded": guarded,
        "seccomp_call": syscall_nr("seccomp"),
        "filter": seccomp.command_program(
            guarded=guarded, compiler=rules.compiler, starts_processes=rules.starts_processes
        ),
    }


def _library_path() -> dict[str, str]:
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}


def _moved_up(stack: ExitStack, descriptor: int) -> int:
    """Out of the way of those that a child is to get. The stack closes it."""
    high = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, confined_start.RULESET + 1)
    os.close(descriptor)
    stack.callback(os.close, high)
    return high


def _end_group(group: int) -> None:
    """A confined command cannot leave its group, so this ends all of it."""
    with suppress(ChildProcessError):
        os.waitid(os.P_PGID, group, os.WEXITED | os.WNOWAIT | os.WNOHANG)  # else its id is free
        os.killpg(group, signal.SIGKILL)
        while True:
            os.waitpid(-group, 0)
