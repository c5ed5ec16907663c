"""Which system calls sandboxed code may make, as seccomp programs.

The list says what is allowed, so a call that a later kernel adds is refused.
"""

import errno
import fcntl
import os
import socket
import termios
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from signal import SIGKILL, SIGRTMAX

from seccompy import Action, ArgCmp, Args, CmpOp, Filter

from steelyard.process.cachegrind import RESERVED_DESCRIPTORS

_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
    dup dup2 dup3 pipe pipe2 eventfd2 ftruncate fsync fdatasync fadvise64 sendfile
    fstat stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir umask creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    link linkat symlink symlinkat
    mmap munmap mremap mprotect madvise msync brk membarrier
    futex set_robust_list rseq set_tid_address sched_yield sched_getaffinity getcpu
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    recvfrom recvmsg sendto shutdown getsockname getpeername getsockopt
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack alarm setitimer getitimer pause restart_syscall
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    getpid getppid gettid getuid geteuid getgid getegid getgroups getpgrp getrlimit
    uname sysinfo getrandom wait4 waitid exit exit_group
    kill tgkill seccomp
""".split()  # noqa: SIM905 - a table reads better as words

_ALLOWED_TO_COMMANDS = """
    arch_prctl statfs fstatfs sendmsg getpgid getsid getresuid getresgid getpriority capget
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max mlock munlock
""".split()  # noqa: SIM905

# What the observer hears of. The numbers say which argument is the path.
OPENING = {"open": 0, "openat": 1}
LOOKING = {
    **dict.fromkeys(("stat", "lstat", "access", "readlink"), 0),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"), 1),
}
CHANGING = """
    creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat
    symlink symlinkat
""".split()  # noqa: SIM905
SIGNALLING = ("kill", "tgkill")
OBSERVED = (
    *OPENING,
    *LOOKING,
    *CHANGING,
    *SIGNALLING,
    "socket",
    "execve",
    "clone",
    "fork",
    "vfork",
)

_DESCRIPTOR_ARGUMENTS = [
    *((name, 0) for name in ("dup", "dup2", "dup3", "fcntl", "ioctl", "shutdown", "ftruncate")),
    *((name, 0) for name in ("writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendfile")),
    *(("dup2", 1), ("dup3", 1), ("mmap", 4)),
]

_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES = 0x7E020000
_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_PR_SET_SECCOMP = 22

PID_PLACEHOLDER = 0x7EEDF00D


def _bits(index: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask)


def _int(index: int, value: int) -> ArgCmp:
    """An `int` argument: the kernel ignores the upper half of its register."""
    return _bits(index, 0xFFFFFFFF, value)


def server_program(*, simulated: bool = False) -> bytes:
    """The filter that the fork server installs once, and every child inherits."""
    rules = Filter(default=Action.ERRNO | errno.EPERM)
    _allow_ordinary(rules, simulated=simulated)
    return rules.program


def _add(rule: Callable[..., None], name: str, *conditions: ArgCmp) -> None:
    # Arm has no `open`, `stat` and the like, only their `...at` forms.
    with suppress(ValueError):
        rule(name, args=conditions)


def _allow_ordinary(rules: Filter, *, simulated: bool = False) -> None:
    allow = partial(_add, rules.allow)
    allow("clone", _bits(0, _CLONE_NAMESPACES, 0))
    # Its flags lie in memory, out of a filter's sight. On this error libc uses `clone`.
    rules.errno("clone3", errno.ENOSYS)
    # On this error, what copies a file takes it to have no extended attributes.
    for name in "listxattr", "llistxattr", "flistxattr":
        rules.errno(name, errno.ENOTSUP)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before its third version, Landlock let O_TRUNC empty a file that was only readable.
        allow(name, _bits(flags, os.O_TRUNC, 0))
        allow(name, _bits(flags, os.O_ACCMODE, os.O_WRONLY))
        allow(name, _bits(flags, os.O_ACCMODE, os.O_RDWR))
    # asyncio needs a pair. Only a stream pair cannot be pointed at another address.
    allow("socketpair", _int(0, socket.AF_UNIX), _bits(1, 0xF, socket.SOCK_STREAM))
    # Not F_SETOWN, which sends signals, nor leases, which stall other processes.
    for command in "DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK":
        allow("fcntl", _int(1, getattr(fcntl, f"F_{command}")))
    for request in "FIOCLEX", "FIONCLEX", "FIONBIO", "FIONREAD", "TCGETS", "TIOCGWINSZ":
        allow("ioctl", _int(1, getattr(termios, request)))
    allow("prlimit64", _int(0, 0))
    allow("prctl", _int(0, _PR_SET_PDEATHSIG), ArgCmp(1, CmpOp.EQ, SIGKILL))
    if simulated:
        allow("prctl", _int(0, _PR_SET_SECCOMP))
        # Valgrind ends its threads with this signal, and keeps its program from sending it.
        allow("tkill", _int(1, SIGRTMAX))
    for name in _ALLOWED:
        allow(name)


@cache
def command_program(*, guarded: bool, compiler: bool, starts_processes: bool) -> bytes:
    """The filter of a confined command. It holds up calls for the observer. The first rule wins.

    A signal can make a call fail while it is held up. So those who start processes, as shells do,
    are held up only where they must be.
    """
    rules = Filter(default=Action.ERRNO | errno.EPERM if guarded else Action.ALLOW)
    allow, hold = partial(_add, rules.allow), partial(_add, rules.notify)
    refuse = partial(_add, partial(rules.errno, error=errno.EPERM))
    pretend = partial(_add, partial(rules.errno, error=0))
    if guarded:
        refuse("seccomp")
        for name, path in OPENING.items():
            for mode in os.O_RDONLY, os.O_ACCMODE:
                refuse(name, _bits(path + 1, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | mode))
    for name in *OPENING, *SIGNALLING, "socket", "execve":
        hold(name)
    for name in () if compiler else (*LOOKING, *CHANGING):
        hold(name)
    if not starts_processes:
        hold("clone", _bits(0, _CLONE_THREAD, 0))
    for name in "fork", "vfork":
        (allow if starts_processes else hold)(name)
    rules.errno("clone3", errno.ENOSYS)
    if guarded:
        # Landlock does not guard modes. A linker sets one, which we then do for it.
        for name in ("chmod", "fchmod", "fchmodat") if compiler else ():
            pretend(name)
        for name in _ALLOWED_TO_COMMANDS:
            allow(name)
        allow("prctl", _int(0, _PR_SET_NAME))
        # Rust starts processes with such a pair, which cannot be pointed elsewhere either.
        allow("socketpair", _int(0, socket.AF_UNIX), _bits(1, 0xF, socket.SOCK_SEQPACKET))
        allow("sched_setaffinity", _int(0, 0))
        _allow_ordinary(rules)
    return rules.program


def child_program(*, simulated: bool = False) -> bytes:
    """What a child gives up on top: new processes, and signals to any process but itself.

    The child puts its own id in place of `PID_PLACEHOLDER`. Valgrind lets its program write to none
    of its own descriptors, but does not stop every way to copy or change them.
    """
    rules = Filter(default=Action.ALLOW)
    others: Args = [ArgCmp(0, CmpOp.NE, PID_PLACEHOLDER)]
    rules.errno("clone", errno.EPERM, args=[_bits(0, _CLONE_THREAD, 0)])
    rules.errno("kill", errno.EPERM, args=others)
    rules.errno("tgkill", errno.EPERM, args=others)
    rules.errno("seccomp", errno.EPERM)
    if simulated:
        rules.errno("prctl", errno.EPERM, args=[_int(0, _PR_SET_SECCOMP)])
        for name, position in _DESCRIPTOR_ARGUMENTS:
            with suppress(ValueError):
                among = _bits(position, 0xFFFFFFF0, RESERVED_DESCRIPTORS.start)
                rules.errno(name, errno.EBADF, args=[among])
    return rules.program
