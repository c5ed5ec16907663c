"""What a command has to say, apart from how it is shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from steelyard.core.evaluation import Evaluation
from steelyard.report.blocks import Link, Mark, Part, Table


class Figure(Struct, frozen=True):
    name: str
    value: float
    interval: Sequence[float] | None = None


class Section(Struct, frozen=True):
    title: str
    label: str
    """A short form of the title."""
    figures: Sequence[Figure]


class Report(Struct, frozen=True, kw_only=True):
    verdict: Mark | None = None
    title: str = ""
    subtitle: str = ""
    trail: Sequence[Link] = ()
    """The way back from a page."""
    parts: Sequence[Part] = ()
    """For pages and Markdown. A terminal shows only sections and tables."""
    is_live: bool = False
    """Whether the same page will soon have more to say."""
    sections: Sequence[Section] = ()
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    """What a reader must know before quoting the figures."""
    notes: Sequence[str] = ()
    document: Mapping[str, Any] = {}
    """The same for programs to read."""


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "benchmark": str(evaluation.benchmark),
        "dataset": str(evaluation.dataset),
        "candidate": str(evaluation.candidate),
        "evaluation": evaluation.id,
        "summary": evaluation.summary,
    }
