"""Compares two outputs as streams, and says where they first differ."""

import codecs
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, zip_longest
from typing import IO

from steelyard.core.wording import shortened

_CHUNK_BYTES = 1 << 17
_CONTEXT_BYTES = 30
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NUMBER = re.compile(
    rb"[-+]?(?:(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE
)


def first_difference(got: IO[bytes], expected: IO[bytes], tolerance: float | None) -> str | None:
    """None if they agree. With a tolerance, fields are split at white space, numbers may differ by
    that much, and NaN matches nothing.
    """
    exact = _first_other_byte(got, expected, stop_at_nan=tolerance is not None)
    if exact is None or tolerance is None:
        return exact
    pairs = zip_longest(*(chain.from_iterable(_fields(each)) for each in (got, expected)))
    for number, (ours, theirs) in enumerate(pairs, 1):
        if ours is None or theirs is None or not _close(ours, theirs, tolerance):
            return f"field {number:,} is {_shown(ours)}, not {_shown(theirs)} within {tolerance:g}"
    return None


def editors_mark(got: IO[bytes], saved: IO[bytes]) -> str | None:
    """What an editor or Git has done to a saved output, if its start shows such a thing."""
    got.seek(0)
    saved.seek(0)
    ours, theirs = got.read(_CHUNK_BYTES), saved.read(_CHUNK_BYTES)
    if theirs.startswith(_BYTE_ORDER_MARKS) and not ours.startswith(_BYTE_ORDER_MARKS):
        return "starts with a byte order mark"
    if b"\r" in theirs and b"\r" not in ours:
        return "has CR in its line ends"
    if ours != theirs and ours.split() == theirs.split():
        return "differs only in white space, such as a last line end"
    return None


def _first_other_byte(got: IO[bytes], expected: IO[bytes], *, stop_at_nan: bool) -> str | None:
    got.seek(0)
    expected.seek(0)
    offset, before = 0, b""
    while (ours := got.read(_CHUNK_BYTES)) == (theirs := expected.read(_CHUNK_BYTES)):
        if not ours:
            return None
        if stop_at_nan and b"nan" in (before + ours).lower():
            return "it may hold a NaN"
        offset, before = offset + len(ours), ours[-2:]
    pairs = enumerate(zip_longest(ours, theirs))
    return _described(got, expected, offset + next(n for n, (a, b) in pairs if a != b))


def _described(got: IO[bytes], expected: IO[bytes], place: int) -> str:
    got.seek(0)
    line, line_start = 1, 0
    while (at := got.tell()) < place:
        chunk = got.read(min(_CHUNK_BYTES, place - at))
        line += chunk.count(b"\n")
        line_start = at + chunk.rindex(b"\n") + 1 if b"\n" in chunk else line_start

    def excerpt(file: IO[bytes]) -> str:
        start = file.seek(max(line_start, place - _CONTEXT_BYTES))
        text = file.read(place - start + _CONTEXT_BYTES)
        return _shown(text[: text.find(b"\n") + 1 or None] or None)

    column = place - line_start + 1
    return f"line {line:,}, byte {column:,} is {excerpt(got)}, not {excerpt(expected)}"


def _fields(file: IO[bytes]) -> Iterator[list[bytes]]:
    file.seek(0)
    rest = b""
    while chunk := file.read(_CHUNK_BYTES):
        fields = (rest + chunk).split()
        rest = b"" if chunk[-1:].isspace() else fields.pop()
        # No number is this long, so such a field can be compared piece by piece.
        while len(rest) > _CHUNK_BYTES:
            fields.append(rest[:_CHUNK_BYTES])
            rest = rest[_CHUNK_BYTES:]
        yield fields
    yield [rest] if rest else []


def _close(ours: bytes, theirs: bytes, tolerance: float) -> bool:
    if not (_NUMBER.fullmatch(ours) and _NUMBER.fullmatch(theirs)):
        return ours == theirs
    a, b = float(ours), float(theirs)
    if ours == theirs:
        return a == b
    if math.isinf(a) or math.isinf(b):  # two numbers that only overflow are not thereby equal
        return a == b and b"inf" in (ours + theirs).lower()
    if ours.lstrip(b"+-").isdigit() and theirs.lstrip(b"+-").isdigit():  # a float drops digits
        return abs(Decimal(ours.decode()) - Decimal(theirs.decode())) <= tolerance
    # Ten digits that differ by exactly the tolerance are a little further apart in binary.
    return abs(a - b) <= tolerance + (4 * math.ulp(max(abs(a), abs(b))) if tolerance else 0)


def _shown(text: bytes | None) -> str:
    return "the end of the output" if text is None else shortened(repr(text)[1:], 100)
