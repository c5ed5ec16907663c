"""A script that confines its own process and then becomes Valgrind, which cannot call Landlock.

Arguments: the limit on open files, a Landlock ruleset's descriptor or -1, and the command.
"""

import ctypes
import os
import resource
import struct
import sys

_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 445, 446
_PATH_BENEATH = 1
_READ_FILE = 1 << 2


def main(open_files: int, ruleset: int, command: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    if ruleset >= 0:
        libc = ctypes.CDLL(None, use_errno=True)
        # Valgrind reads its memory map there. The rule covers this process, not its children.
        rule = struct.pack("=Qi", _READ_FILE, os.open("/proc/self/maps", os.O_PATH))
        if (
            libc.syscall(_LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            or libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            or libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        ):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
