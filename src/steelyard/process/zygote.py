"""The fork server's own process: it locks itself down once, then keeps a child ready for a job.

It never reads a job, so a child inherits nothing of an earlier one. With `branching`, each child
loads some trusted data and becomes a server in its turn, whose own children share that.

Every page that it holds or touches makes forking dearer, so it imports little and its loop does the
least it can.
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
from typing import Any

from steelyard.process.own_files import excuse_attributes

DESCRIPTORS = struct.Struct("3i")
"""Sent with each request: the job's shared memory, its socket, and the pipe for its output."""
REPLY = struct.Struct("ii")
"""The last child's exit code (minus the signal, if any), and the id of the one that waits now."""

_DESCRIPTORS_SPACE = _socket.CMSG_SPACE(DESCRIPTORS.size)
_PYMEM_DOMAIN_RAW = 0
_SIGKILL = 9
_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_PR_SET_SECCOMP = 22
_SECCOMP_MODE_FILTER = 2
_SECCOMP_SET_MODE_FILTER = 1
_SECCOMP_FILTER_FLAG_SPEC_ALLOW = 4
_LANDLOCK_RESTRICT_SELF = 446
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2

_libc = ctypes.PyDLL(None, use_errno=True)


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_void_p))


def serve(settings: dict[str, Any]) -> None:
    _die_with_parent(settings["parent"])
    _reuse_freed_memory()
    control = _socket.socket(fileno=settings["control"])
    if settings["simulated"]:
        _shut_out_of_simulator(settings["log"])
    harness = import_module(settings["harness"])
    for module in settings["preload"]:
        import_module(module)
    _become_ordinary(settings["import_path"])
    set_limits(settings["limits"])
    confine = _lock_down(settings) if settings["ruleset"] is not None else os.setpgrp
    harness.warm_up()
    gc.collect()
    gc.freeze()
    # Python's own `fork` repairs locks and threads that this process does not have.
    fork: Callable[[], int] = _libc.fork
    if settings["branching"]:
        control = _branch(control, harness.prepare)
        fork = _marking(fork) if settings["simulated"] else fork
    server, leave = os.getpid(), os._exit  # bound now: a job may replace `os._exit`
    _fork_forever(control, fork)
    try:
        try:
            _die_with_parent(server)
            confine()
            run = harness.read_job(*_take_descriptors(control))
        except BaseException:
            # The fault is ours. No job can imitate this, as it never holds the socket.
            control.shutdown(_socket.SHUT_RDWR)
            raise
        control.close()
        run()
        leave(0)
    finally:
        leave(1)


def set_limits(limits: list[tuple[int, int]]) -> None:
    for limit, value in limits:
        hard = resource.getrlimit(limit)[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(limit, (value, hard if limit == resource.RLIMIT_STACK else value))


def _shut_out_of_simulator(log: int) -> None:
    """Valgrind has a copy of the log, and deleted files in which a child could leave an answer."""
    os.close(log)
    first = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    for descriptor in range(first, first + 12):
        path = f"/proc/self/fd/{descriptor}"
        if os.path.isfile(path) and not os.stat(path).st_nlink:
            os.chmod(path, 0)


def _branch(control: _socket.socket, prepare: Callable[[int], None]) -> _socket.socket:
    """Returns only in a child, with the socket on which it is to serve."""
    trunk = os.getpid()
    _fork_forever(control, _libc.fork)
    _die_with_parent(trunk)
    memory, channel = _take_descriptors(control)
    control.close()
    gc.disable()
    prepare(memory)
    gc.freeze()
    gc.enable()
    return _socket.socket(fileno=channel)


def _marking(fork: Callable[[], int]) -> Callable[[], int]:
    """Before each child, fork one that only ends, for Valgrind to log the count at that moment."""

    def fork_both(fork: Callable[[], int] = fork, reap: Any = os.waitpid) -> int:
        if not (marker := fork()):
            os._exit(0)
        if child := fork():
            reap(checked(marker), 0)
        return child

    # Until the interpreter has settled on its bytecode, the way between the two forks varies.
    for _ in range(200):
        fork_both(_libc.getpid, lambda *_: None)
    return fork_both


def _die_with_parent(parent: int) -> None:
    checked(_libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0))
    if os.getppid() != parent:
        os._exit(1)


def _reuse_freed_memory() -> None:
    """Have Python take its arenas from malloc, which keeps freed memory for the next test.

    By itself it unmaps them, and a sample that makes a million objects in each test spends a
    quarter of its time faulting them in again. The arenas that exist already are never freed: the
    imports that follow fill them with objects that stay.
    """
    allocator = (ctypes.c_void_p * 5)()
    ctypes.pythonapi.PyMem_GetAllocator(_PYMEM_DOMAIN_RAW, allocator)
    context, malloc, _, _, free = allocator
    ctypes.pythonapi.PyObject_SetArenaAllocator((ctypes.c_void_p * 3)(context, malloc, free))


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
    checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    drop_capabilities()
    if not settings["simulated"]:  # which was confined as it started
        checked(_libc.syscall(_LANDLOCK_RESTRICT_SELF, settings["ruleset"], 0))
    os.close(settings["ruleset"])
    _filter_loader(settings, bytearray(settings["server_filter"]))()
    excuse_attributes(os.getcwd())

    program = bytearray(settings["child_filter"])
    load = _filter_loader(settings, program)
    words = memoryview(program).cast("I")
    places = [place for place, word in enumerate(words) if word == settings["pid_placeholder"]]

    def confine() -> None:
        for place in places:
            words[place] = os.getpid()
        load()

    return confine


def drop_capabilities() -> None:
    """Root could raise its own limits. It keeps the right to read what Landlock allows."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    checked(_libc.capget(header, held))
    kept = held[0] & _CAP_DAC_READ_SEARCH
    checked(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _filter_loader(settings: dict[str, Any], instructions: bytearray) -> Callable[[], None]:
    first = ctypes.c_char.from_buffer(instructions)
    program = ctypes.byref(_Program(len(instructions) // 8, ctypes.addressof(first)))
    # Without this flag, kernels before 5.16 turn on mitigations that slow Python by a third.
    flags = _SECCOMP_FILTER_FLAG_SPEC_ALLOW
    call = _libc.syscall
    arguments: tuple[int, ...] = (settings["seccomp_call"], _SECCOMP_SET_MODE_FILTER, flags)
    if settings["simulated"]:  # Valgrind knows only the older way
        call, arguments = _libc.prctl, (_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER)

    def load() -> None:
        checked(call(*arguments, program))

    load.instructions = first  # type: ignore[attr-defined]  # keeps the buffer in place
    return load


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _fork_forever(control: _socket.socket, fork: Callable[[], int]) -> None:
    """Returns only in a child. The next child is forked as soon as the last has ended."""
    send, pack = control.send, REPLY.pack
    wait, reap, still_there = os.waitid, os.waitpid, os.WEXITED | os.WNOWAIT
    previous = code = 0
    while child := fork():
        checked(child)
        send(pack(code, child))
        end: Any = wait(os.P_PID, child, still_there)
        code = end[3] if end[4] == os.CLD_EXITED else -end[3]
        # Reaped late, so that its id was never free while its owner might signal it.
        if previous:
            reap(previous, 0)
        previous = child


def _take_descriptors(control: _socket.socket) -> tuple[int, int]:
    passed = control.recvmsg(1, _DESCRIPTORS_SPACE)[1]
    memory, channel, output = DESCRIPTORS.unpack(passed[0][2])
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    return memory, channel
