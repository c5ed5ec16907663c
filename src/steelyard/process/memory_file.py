"""Files that live in memory, for handing data to a child."""

import ctypes
import os

_MFD_CLOEXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


def memory_file() -> int:
    """A new descriptor. It comes from libc, as conda's Python lacks `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(b"steelyard", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def holding(data: bytes) -> int:
    """A new descriptor from which that can be read."""
    with open(descriptor := memory_file(), "wb", closefd=False) as file:
        file.write(data)
        file.seek(0)
    return descriptor
