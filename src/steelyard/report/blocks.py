"""The pieces that a report's parts are made of. All their text is plain text."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Tone = Literal["good", "bad", "even", "unsure", "plain"]

SIGNS: dict[Tone, str] = {"good": "✓", "bad": "✗", "even": "=", "unsure": "?", "plain": ""}
"""A tone never shows in colour alone."""


class Link(Struct, frozen=True, tag=True):
    text: str
    to: str
    """An address in the viewer. Where that page is out of reach, only the text shows."""
    current: bool = False
    is_number: bool = False


class Mark(Struct, frozen=True, tag=True):
    text: str
    tone: Tone


class Bar(Struct, frozen=True, tag=True):
    """Draws what the cells beside it say. Its positions are shares of its width."""

    value: float | None
    low: float | None = None
    high: float | None = None
    zero: float | None = None
    tone: Tone = "plain"


Cell = str | float | Link | Mark | Bar | None


class Table(Struct, frozen=True, tag=True):
    heading: Sequence[str | Link]
    rows: Sequence[Sequence[Cell]]


class Facts(Struct, frozen=True, tag=True):
    rows: Sequence[tuple[str, Cell]]


class Tile(Struct, frozen=True):
    label: str
    value: str
    note: str


class Tiles(Struct, frozen=True, tag=True):
    tiles: Sequence[Tile]


class Code(Struct, frozen=True, tag=True):
    title: str
    text: str
    language: str = "text"
    marked: Sequence[int] = ()
    """Numbers of lines, from 1."""


class Point(Struct, frozen=True):
    x: float
    y: float
    interval: tuple[float, float] | None = None
    tip: str = ""
    label: str = ""
    to: str = ""
    tone: Tone = "plain"


class Series(Struct, frozen=True):
    name: str
    points: Sequence[Point]
    joined: bool = False


class Axis(Struct, frozen=True):
    title: str = ""
    logarithmic: bool = False
    is_seconds: bool = False
    ticks: Sequence[tuple[float, str]] = ()


class Plot(Struct, frozen=True, tag=True):
    """A table nearby holds the same figures."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]


class Beside(Struct, frozen=True, tag=True):
    blocks: Sequence[Code | Plot]


class Links(Struct, frozen=True, tag=True):
    label: str
    links: Sequence[Link]


class Field(Struct, frozen=True):
    name: str
    label: str
    """Without one, the field is hidden."""
    value: str
    choices: Sequence[tuple[str, str]] = ()
    """Each is a value and its text."""


class Form(Struct, frozen=True, tag=True):
    to: str
    fields: Sequence[Field]
    action: str


class Progress(Struct, frozen=True, tag=True):
    finished: int
    total: int


Block = str | Mark | Table | Facts | Tiles | Code | Plot | Beside | Links | Form | Progress


class Part(Struct, frozen=True):
    title: str
    blocks: Sequence[Block]
    folded: bool = False
