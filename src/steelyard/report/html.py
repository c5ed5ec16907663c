"""A report as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterator
from html import escape

from steelyard.report.model import Report, Table
from steelyard.report.text import cell_text, tables_of

_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; }
.table { overflow-x: auto; margin: 1.5rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .7rem; text-align: left; border-bottom: 1px solid #8884; }
th { border-bottom-width: 2px; }
td.number { text-align: right; }
tbody tr:hover { background: #8882; }
.warning { padding: .5rem .8rem; border-left: 4px solid #d90; background: #d902; }
</style>"""


def as_html(report: Report) -> str:
    def lines() -> Iterator[str]:
        yield _HEAD
        yield f"<title>{_escaped(report.title or 'Steelyard')}</title>"
        if report.title:
            yield f"<h1>{_escaped(report.title)}</h1>"
        yield from (f'<p class="warning">{_escaped(each)}</p>' for each in report.warnings)
        for table in tables_of(report):
            yield from _table(table)
        yield from (f"<p>{_escaped(note)}</p>" for note in report.notes)
        yield "</html>\n"

    return "\n".join(lines())


def _table(table: Table) -> Iterator[str]:
    heading = "".join(f'<th scope="col">{_escaped(cell)}</th>' for cell in table.heading)
    yield f'<div class="table"><table>\n<thead><tr>{heading}</tr></thead>\n<tbody>'
    for row in table.rows:
        yield f"<tr>{''.join(map(_cell, row))}</tr>"
    yield "</tbody>\n</table></div>"


def _cell(cell: str | float | None) -> str:
    start = "<td>" if isinstance(cell, str) else '<td class="number">'
    return f"{start}{_escaped(cell)}</td>"


def _escaped(cell: str | float | None) -> str:
    return escape(cell_text(cell))
