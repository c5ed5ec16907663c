"""A report as Markdown. Whatever its texts hold is shown as text."""

import re
from collections.abc import Iterator, Sequence

from steelyard.report.model import Report
from steelyard.report.text import cell_text, tables_of

# An underscore inside a word starts no emphasis, and a bare address would become a link.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|#$")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?=\s|$))")


def as_markdown(report: Report) -> str:
    def blocks() -> Iterator[str]:
        if report.title:
            yield f"# {_escaped(report.title)}"
        yield from (f"> {_paragraph(warning)}" for warning in report.warnings)
        for table in tables_of(report):
            heading, *rows = (
                [_escaped(cell_text(cell)) for cell in row] for row in (table.heading, *table.rows)
            )
            yield "\n".join(map(_row, (heading, ["---"] * len(heading), *rows)))
        yield from map(_paragraph, report.notes)

    return "\n\n".join(blocks()) + "\n"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _paragraph(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _escaped(text))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", cell_text(text).strip())
