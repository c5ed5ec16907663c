"""A report as plain text, or in colour for a terminal."""

from collections.abc import Iterator, Sequence

from steelyard.core.wording import printable
from steelyard.report.blocks import SIGNS, Bar, Cell, Link, Mark, Table
from steelyard.report.model import Figure, Report

_BOLD, _YELLOW, _RESET = "\x1b[1m", "\x1b[33m", "\x1b[0m"


def as_text(report: Report, *, terminal: bool, colour: bool = False) -> str:
    """Off a terminal, a figure's line is `name:<tab>value` and nothing else, for scripts."""

    def styled(style: str, text: str) -> str:
        return f"{style}{printable(text)}{_RESET}" if colour else printable(text)

    def lines() -> Iterator[str]:
        if report.title:
            yield from (styled(_BOLD, report.title), "")
        for table in report.tables:
            if table.rows:
                heading, *rows = _aligned(table)
                yield from (styled(_BOLD, heading), *rows, "")
        for section in report.sections:
            yield styled(_BOLD, section.title)
            for figure in section.figures:
                interval = f"   95% interval {_interval(figure)}" if terminal else ""
                yield printable(f"{figure.name}:\t{figure.value:.3f}{interval}")
        if report.sections:
            yield ""
        for section in () if terminal else report.sections:
            if each := [f"{figure.name} {_interval(figure)}" for figure in section.figures]:
                yield printable(f"95% intervals, {section.label}: {', '.join(each)}.")
        yield from (styled(_YELLOW, warning) for warning in report.warnings)
        yield from map(printable, report.notes)

    return "\n".join(lines()).rstrip("\n")


def number(value: float | None, sign: str = "") -> str:
    """Four significant digits, or all of a large number's whole part."""
    if value is None:
        return "-"
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e15 else f"{value:{sign}.4g}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{number(float(f'{seconds * scale:.3g}'))} {unit}"


def interval_text(interval: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(number(edge, sign) for edge in interval or ()) or "not defined"


def when(created: str) -> str:
    return created[:16].replace("T", " ")


def cell_text(cell: Cell) -> str:
    """On one line, and without control codes."""
    if isinstance(cell, Bar):
        return ""
    if isinstance(cell, Mark | Link):
        cell = f"{SIGNS[cell.tone]} {cell.text}".lstrip() if isinstance(cell, Mark) else cell.text
    return printable(" ".join(cell.split("\n"))) if isinstance(cell, str) else number(cell)


def tables_of(report: Report) -> list[Table]:
    """For a page: the tables that have rows, and then one for each section."""
    sections = (
        Table(
            [section.title, "value", "95% interval"],
            [[each.name, f"{each.value:.3f}", _interval(each)] for each in section.figures],
        )
        for section in report.sections
    )
    return [table for table in (*report.tables, *sections) if table.rows]


def _aligned(table: Table) -> list[str]:
    rows = [list(map(cell_text, row)) for row in (table.heading, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _interval(figure: Figure) -> str:
    if figure.interval is None:
        return "not defined"
    low, high = figure.interval
    return f"{low:.3f} to {high:.3f}"
