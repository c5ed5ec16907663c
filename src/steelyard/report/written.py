"""What `steelyard report` is asked for, and what it gives."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Form(Struct, frozen=True, kw_only=True):
    format: Literal["markdown", "json", "csv", "html"] = "markdown"
    items: bool = False
    """In CSV, a row for each item."""
    costs: Sequence[str] = ()
    margin: float | None = None


class Written(Struct, frozen=True):
    text: str
    regressions: list[str]
    unfinished: list[str]
    """The ids of evaluations that have no score."""
    compared: bool
    """Whether there was something to compare, and nothing stood in its way."""

    def __str__(self) -> str:
        return self.text
