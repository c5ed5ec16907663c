"""A script that starts one command confined, and stays beside it to hold the lifeline.

The command cannot signal this process, so it cannot keep its group from dying with Steelyard.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than all else
import _socket
import ctypes
import marshal
import os
import struct
import sys
from typing import Any

REQUESTS, REPLIES, CONTROL, LIFELINE, SETTINGS, RULESET = range(3, 9)
"""The descriptors that it starts with. The command keeps the first two."""

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_LANDLOCK_RESTRICT_SELF = 446
_SET_MODE_FILTER = 1
_SPEC_ALLOW_AND_NEW_LISTENER = 4 | 8

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    """Sends the command's id with its filter's listener, and then its status. Or else an error."""
    with open(SETTINGS, "rb") as file:
        settings = marshal.load(file)
    os.closerange(RULESET + 1, 2**31 - 1)
    control = _socket.socket(fileno=CONTROL)
    adopt_orphans()
    if not (command := os.fork()):
        try:
            _become(settings, control)
        except BaseException as error:
            control.send(f"error {error}".encode(errors="replace"))
        os._exit(1)
    try:
        while (ended := os.wait())[0] != command:
            pass
        control.send(b"ended %d" % os.waitstatus_to_exitcode(ended[1]))
    finally:
        os.killpg(0, _signal.SIGKILL)


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _become(settings: dict[str, Any], control: _socket.socket) -> None:
    sys.path.append(settings["package_folder"])
    from steelyard.process.zygote import checked, drop_capabilities, set_limits

    os.close(LIFELINE)
    os.set_inheritable(CONTROL, False)
    os.chdir(settings["folder"])
    for ignored_by_python in _signal.SIGPIPE, _signal.SIGXFSZ:
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    set_limits(settings["limits"])
    checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    if settings["guarded"]:
        drop_capabilities()
        checked(_libc.syscall(_LANDLOCK_RESTRICT_SELF, RULESET, 0))
    os.close(RULESET)
    rules = ctypes.create_string_buffer(settings["filter"])
    program = struct.pack("HP", len(settings["filter"]) // 8, ctypes.addressof(rules))
    call = settings["seccomp_call"]
    listener = checked(_libc.syscall(call, _SET_MODE_FILTER, _SPEC_ALLOW_AND_NEW_LISTENER, program))
    passed = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
    control.sendmsg([b"started %d" % os.getpid()], [passed])
    os.close(listener)
    os.execve(settings["arguments"][0], settings["arguments"], settings["environment"])


if __name__ == "__main__":
    main()
