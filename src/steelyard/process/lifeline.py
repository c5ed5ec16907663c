"""Ties a process group's life to its parent's, however the parent ends."""

import fcntl
import os
import signal
import sys


def hold(descriptor: int) -> None:
    """Have the kernel kill this process group once the pipe's other end closes.

    Unlike a watching thread, this works while C code holds the interpreter lock. Unlike a
    parent-death signal, it follows the parent process, not the thread that started us.
    """
    os.set_inheritable(descriptor, False)
    if sys.platform != "linux":
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    tie(descriptor, os.getpgrp())


def tie(descriptor: int, group: int) -> None:
    """The same for any group, which must hold this end of the pipe open."""
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, -group)
    if sys.platform == "linux":
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, fcntl.fcntl(descriptor, fcntl.F_GETFL) | os.O_ASYNC)
