"""A report as Markdown. Whatever its texts hold is shown as text."""

import re
from collections.abc import Iterator, Sequence

from steelyard.report.blocks import Bar, Block, Cell, Facts, Mark, Table, Tiles
from steelyard.report.model import Report
from steelyard.report.text import cell_text, tables_of

MAX_COMMENT_BYTES = 65_000
"""GitHub takes 65,536 characters in a comment."""

# An underscore inside a word starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|#$")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?=\s|$))")
# GitHub finds mentions, issues, addresses and emoji after it has undone escapes, but not in code.
_ACTIVE = re.compile(
    r"(?<![a-zA-Z0-9])@|@[\w-]{1,63}\.\w|#\d|(?i:gh-\d|www\.)|://|:[a-z_+-]{1,40}:"
)
_WORD = re.compile(r"([^\s`|\\]+)")
_CUT = "The rest is left out, to fit a comment. `--format html` has it all."


def as_markdown(report: Report, most_bytes: int | None = None) -> str:
    kept, size = [], len(_CUT)
    for block in filter(None, _blocks(report)):
        size += len(block.encode()) + 2
        if most_bytes and size > most_bytes:
            kept.append(_CUT)
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    if report.verdict:
        yield f"## {_escaped(report.verdict)}"
    elif report.title:
        yield f"# {_escaped(report.title)}"
    yield from (f"> {_paragraph(warning)}" for warning in report.warnings)
    yield from map(_block, tables_of(report))
    for part in report.parts:
        if not (blocks := list(filter(None, map(_block, part.blocks)))):
            continue
        if part.folded:  # the titles of these are ours
            yield "\n\n".join([f"<details><summary>{part.title}</summary>", *blocks, "</details>"])
        else:
            yield from (f"### {_escaped(part.title)}" if part.title else "", *blocks)
    yield from map(_paragraph, report.notes)


def _block(block: Block) -> str:
    """Plots and the means of moving about are for pages alone."""
    if isinstance(block, str | Mark):
        return _paragraph(block)
    if isinstance(block, Facts):
        return "\n".join(f"- {_paragraph(name)}: {_escaped(cell)}" for name, cell in block.rows)
    if isinstance(block, Tiles):
        tiles = [(t.label, f"{t.value} ({t.note})" if t.note else t.value) for t in block.tiles]
        return _block(Facts(tiles))
    if isinstance(block, Table) and block.rows:
        shown = [n for n, cell in enumerate(block.rows[0]) if not isinstance(cell, Bar)]
        heading, *rows = ([_escaped(row[n]) for n in shown] for row in (block.heading, *block.rows))
        return "\n".join(map(_row, (heading, ["---"] * len(heading), *rows)))
    return ""


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _paragraph(text: Cell) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _escaped(text))


def _escaped(cell: Cell) -> str:
    return "".join(
        f"`{piece}`" if _ACTIVE.search(piece) else _MARKUP.sub(r"\\\g<0>", piece)
        for piece in _WORD.split(cell_text(cell).strip())
    )
