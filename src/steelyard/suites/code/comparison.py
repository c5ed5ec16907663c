"""Compares one output with the expected one, outside the sample's process."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from steelyard.core.wording import printable, shortened
from steelyard.suites.code import oracles
from steelyard.suites.code.expected import Expected
from steelyard.suites.code.values import NotPlain, decode
from steelyard.suites.code.verdict import Failure

_PREVIEW_CHARACTERS = 400


class _Preview(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 4
        self.maxlist = self.maxtuple = self.maxset = self.maxfrozenset = self.maxdict = 20
        self.maxstring = self.maxlong = self.maxother = 160

    def repr_int(self, x: int, level: int) -> str:
        bits = x.bit_length()
        return super().repr_int(x, level) if bits < 2000 else f"<an integer of {bits:,} bits>"


def preview(value: Any) -> str:
    return shortened(printable(_Preview().repr(value)), _PREVIEW_CHARACTERS)


def difference(
    expected: Expected, test: int, wanted: Callable[[], Iterator[bytes]], got: Iterator[bytes]
) -> Failure | None:
    """None if the output is right. Both values come in parts, and are never held whole."""
    oracle = oracles.oracle_for(expected.task_id, expected.entry_point)
    atol: float | None = None
    for number, (our_part, their_part) in enumerate(zip_longest(wanted(), got)):
        if our_part == their_part:
            continue
        if our_part is None or their_part is None:
            size = "shorter" if their_part is None else "longer"
            return _wrong(f"returned a value that is {size} than expected", number, None, None)
        ours = decode(our_part)
        try:
            theirs = decode(their_part)
        except NotPlain as error:
            return Failure("wrong_answer", f"returned {error}", expected=preview(ours))
        # A hostile value, such as a signalling NaN or a very deep list, can make these raise.
        with suppress(ArithmeticError, RecursionError, TypeError, ValueError):
            if oracles.equal(theirs, ours):
                continue
            if oracle.also_accepts and oracle.also_accepts(
                expected.arguments(test), theirs, expected.atol
            ):
                continue
            if atol is None:
                atol = oracles.tolerance(expected.atol, map(decode, wanted()))
            if oracle.accepts_close and atol and oracles.close(theirs, ours, atol):
                continue
        return _wrong("wrong answer", number, preview(ours), preview(theirs))
    return None


def _wrong(message: str, part: int, expected: str | None, got: str | None) -> Failure:
    if part and expected:
        message += f", in part {part + 1} of a long value"
    return Failure("wrong_answer", message, expected=expected, got=got)
