"""Takes sandboxed children from a running fork server, one at a time."""

import os
import select
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from steelyard.process.child import Child, Tally, next_reply
from steelyard.process.scratch import Scratch
from steelyard.process.zygote import DESCRIPTORS


class Forker:
    def __init__(
        self,
        control: socket.socket,
        scratch: Scratch,
        confined: bool,
        count: Callable[[Child], Tally] | None = None,
    ) -> None:
        self._control, self._scratch, self._confined = control, scratch, confined
        self._new_tally = count
        self._waiting_child: int | None = None

    @property
    def alive(self) -> bool:
        return self._waiting_child is not None

    def await_first_child(self, timeout_s: float | None = None) -> bool:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        if not poller.poll(timeout_s and timeout_s * 1000):
            return False
        first = next_reply(self._control)
        self._waiting_child = first and first.next_child
        return first is not None

    @contextmanager
    def fork(self, memory: int, *, as_branch: bool = False) -> Iterator[Child]:
        """Run one job, whose data is in the file `memory`. On leaving, the child is gone."""
        kind = socket.SOCK_SEQPACKET if as_branch else socket.SOCK_STREAM
        channel, their_channel = socket.socketpair(type=kind)
        output, their_output = os.pipe()
        assert self._waiting_child
        child = Child(self._waiting_child, self._control, channel, output, self._scratch)
        self._waiting_child = None
        # The child's ends stay open here too, so that its exit wakes us once, not three times.
        try:
            if self._new_tally:
                child.tally = self._new_tally(child)
            passed = DESCRIPTORS.pack(memory, their_channel.fileno(), their_output)
            with suppress(ConnectionError):  # `Child` reports a lost server
                self._control.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, passed)])
            if as_branch:  # whose end must show on this socket
                their_channel.close()
            try:
                yield child
            finally:
                child.stop(whole_group=not self._confined)
                # One that was killed as it waited has left its job to the next, so start anew.
                self._waiting_child = None if child.killed_by_another else child.successor
                self._scratch.empty()
        finally:
            if child.tally:
                child.tally.close()
            channel.close()
            their_channel.close()
            os.close(output)
            os.close(their_output)
