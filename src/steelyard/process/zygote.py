"""The fork server's own process: it locks itself down once, then forks one child for each job.

It never reads a job, so a child inherits nothing of an earlier one. Every page that it holds or
touches makes forking dearer, so it imports little and its loop does the least it can.
"""

import _socket
import ctypes
import gc
import os
import resource
import site
import struct
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

DESCRIPTORS = struct.Struct("3i")
"""Sent with each request: the job's shared memory, its socket, and the pipe for its output."""
REPLY = struct.Struct("i")
"""Sent twice for each request: the child's id, then its exit code (minus the signal, if any)."""

Entry = Callable[[int, int], Callable[[], None]]
"""Reads a job, given its memory and socket, and returns the untrusted part to be called."""

_SIGKILL = 9
_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_SET_MODE_FILTER = 1
_SECCOMP_FILTER_FLAG_SPEC_ALLOW = 4
_LANDLOCK_RESTRICT_SELF = 446
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2

_libc = ctypes.PyDLL(None, use_errno=True)


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_void_p))


def serve(settings: dict[str, Any]) -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0))
    control = _socket.socket(fileno=settings["control"])
    module, name = settings["entry"].split(":")
    entry = getattr(import_module(module), name)
    for module in settings["preload"]:
        import_module(module)
    _become_ordinary(settings["import_path"])
    for limit, value in settings["limits"]:
        hard = resource.getrlimit(limit)[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(limit, (value, hard if limit == resource.RLIMIT_STACK else value))
    confine = _lock_down(settings) if settings["ruleset"] is not None else os.setpgrp
    gc.collect()
    gc.freeze()
    control.send(REPLY.pack(0))
    _fork_on_request(control, confine, entry)


def _become_ordinary(import_path: list[str]) -> None:
    """Look like a plain `python`, though `site` has not run."""
    sys.path[:] = import_path
    for folder in set(sys.path_importer_cache).difference(import_path):
        del sys.path_importer_cache[folder]  # it lists the user's files
    sys.argv[:] = [""]
    sys.dont_write_bytecode = True
    site.setquit()
    site.sethelper()


def _lock_down(settings: dict[str, Any]) -> Callable[[], None]:
    """Confine this process for good. Returns what each child must call to finish the job."""
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _drop_capabilities()
    _check(_libc.syscall(_LANDLOCK_RESTRICT_SELF, settings["ruleset"], 0))
    os.close(settings["ruleset"])
    _filter_loader(settings["seccomp_call"], bytearray(settings["server_filter"]))()

    template, placeholder = settings["child_filter"], settings["pid_placeholder"]
    program = bytearray(template)
    load = _filter_loader(settings["seccomp_call"], program)

    def confine() -> None:
        program[:] = template.replace(placeholder, REPLY.pack(os.getpid()))
        load()

    return confine


def _drop_capabilities() -> None:
    """Root could raise its own limits. It keeps the right to read what Landlock allows."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, held))
    kept = held[0] & _CAP_DAC_READ_SEARCH
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _filter_loader(seccomp_call: int, instructions: bytearray) -> Callable[[], None]:
    first = ctypes.c_char.from_buffer(instructions)
    program = ctypes.byref(_Program(len(instructions) // 8, ctypes.addressof(first)))
    syscall = _libc.syscall
    # Without this flag, kernels before 5.16 turn on mitigations that slow Python by a third.
    flags = _SECCOMP_FILTER_FLAG_SPEC_ALLOW

    def load() -> None:
        _check(syscall(seccomp_call, _SECCOMP_SET_MODE_FILTER, flags, program))

    load.instructions = first  # type: ignore[attr-defined]  # keeps the buffer in place
    return load


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _fork_on_request(control: _socket.socket, confine: Callable[[], None], entry: Entry) -> None:
    space = _socket.CMSG_SPACE(DESCRIPTORS.size)
    server = os.getpid()
    child = 0
    while passed := control.recvmsg(1, space)[1]:
        if child:
            # Reaped only now, so that its id was never free while its owner might signal it.
            os.waitpid(child, 0)
        descriptors = DESCRIPTORS.unpack(passed[0][2])
        child = os.fork()
        if not child:
            _run_child(control, server, confine, entry, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        control.send(REPLY.pack(child))
        end: Any = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        control.send(REPLY.pack(end[3] if end[4] == os.CLD_EXITED else -end[3]))


def _run_child(
    control: _socket.socket,
    server: int,
    confine: Callable[[], None],
    entry: Entry,
    descriptors: tuple[int, ...],
    leave: Callable[[int], NoReturn] = os._exit,  # bound now: the job may replace `os._exit`
) -> NoReturn:
    try:
        try:
            memory, channel, output = descriptors
            control.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            _check(_libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0))
            if os.getppid() != server:
                leave(1)
            run = entry(memory, channel)
            confine()
        except BaseException:
            # The fault is ours. Ending the server says so in a way that no job can imitate.
            os.kill(server, _SIGKILL)
            raise
        run()
        leave(0)
    finally:
        leave(1)
