"""Run as root: runs a command as `nobody`, even if Python lies in a folder that is closed to it."""

import ctypes
import os
import stat
import sys
from pathlib import Path

NOBODY = 65534
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def open_the_way_to(folders):
    """In a mount namespace of our own, cover each closed parent and put the folder back in it."""
    closed = {
        folder: parent
        for folder in folders
        for parent in folder.parents
        if not parent.stat().st_mode & stat.S_IXOTH
    }
    if not closed:
        return
    call(libc.unshare, CLONE_NEWNS)
    call(libc.mount, None, b"/", None, MS_REC | MS_PRIVATE, None)
    held = {folder: os.open(folder, os.O_PATH) for folder in closed}
    for parent in set(closed.values()):
        call(libc.mount, b"tmpfs", bytes(parent), b"tmpfs", 0, b"mode=755")
    for folder, descriptor in held.items():
        folder.mkdir(parents=True, exist_ok=True)
        source = f"/proc/self/fd/{descriptor}".encode()
        call(libc.mount, source, bytes(folder), None, MS_BIND | MS_REC, None)


if __name__ == "__main__":
    os.umask(0o022)
    project = Path(__file__).resolve().parents[2]
    open_the_way_to({Path(sys.base_prefix).resolve(), Path(sys.prefix), project})
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.execv(sys.argv[1], sys.argv[1:])
