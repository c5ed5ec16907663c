"""What a command has to say, apart from how it is shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from steelyard.core.evaluation import Evaluation


class Figure(Struct, frozen=True):
    name: str
    value: float
    interval: Sequence[float] | None = None


class Section(Struct, frozen=True):
    title: str
    label: str
    """A short form of the title."""
    figures: Sequence[Figure]


class Table(Struct, frozen=True):
    heading: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]


class Report(Struct, frozen=True, kw_only=True):
    title: str = ""
    sections: Sequence[Section] = ()
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    """What a reader must know before quoting the figures."""
    notes: Sequence[str] = ()
    document: Mapping[str, Any]
    """The same for programs to read."""


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "benchmark": str(evaluation.benchmark),
        "dataset": str(evaluation.dataset),
        "candidate": str(evaluation.candidate),
        "evaluation": evaluation.id,
        "summary": evaluation.summary,
    }
