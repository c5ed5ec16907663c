"""Reports as HTML: a page of the viewer, or one file that runs no script and fetches nothing."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from steelyard.core.release import VERSION
from steelyard.core.wording import printable
from steelyard.report.blocks import Cell, Code, Link
from steelyard.report.charts import as_svg
from steelyard.report.model import Report
from steelyard.report.text import cell_text, tables_of

_MAX_CODE_CHARACTERS = 30_000
_MAX_CELL_CHARACTERS = 2_000


def asset(name: str) -> bytes:
    return files(__package__).joinpath("templates", name).read_bytes()


def as_page(report: Report, **more: Any) -> str:
    """For the viewer, which serves the style sheet and the script."""
    return _rendered(
        "viewer.html",
        lambda to: to,
        report=report,
        live=True,
        **{"caller": None, "login": None} | more,
    )


def as_html(report: Report, linked: Mapping[str, Report] = {}) -> str:
    """The pages that are `linked`, by their addresses, go into the same file."""
    anchors = {address: f"page-{number}" for number, address in enumerate(linked, 1)}
    pages = {"start": report, **dict(zip(anchors.values(), linked.values(), strict=True))}
    return _rendered("file.html", lambda to: to in anchors and f"#{anchors[to]}", pages=pages)


def size_in_file(report: Report) -> int:
    """In bytes, at most."""
    return len(_rendered("report.html", lambda to: "#page-1000", report=report).encode()) + 40


def as_fragment(report: Report) -> str:
    """For a notebook, whose own styles it takes."""
    return _rendered("fragment.html", lambda to: None, report=report)


def _rendered(template: str, href: Callable[[str], object], **values: Any) -> str:
    return _environment().get_template(template).render({"live": False, "href": href} | values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.filters |= {
        "text": _text,
        "lines": printable,
        "kind": lambda it: type(it).__name__,
        "is_number": _is_number,
    }
    environment.globals |= {
        "version": VERSION,
        "tables_of": tables_of,
        "highlighted": _highlighted,
        "svg": lambda plot, live: Markup(as_svg(plot, with_links=live)),
        "style": lambda: Markup(asset("style.css").decode()),
    }
    return environment


def _text(cell: Cell) -> str:
    text = cell_text(cell)
    return text if len(text) <= _MAX_CELL_CHARACTERS else text[:_MAX_CELL_CHARACTERS] + "…"


def _is_number(cell: Cell) -> bool:
    return (
        cell.is_number if isinstance(cell, Link) else cell is None or isinstance(cell, int | float)
    )


def _highlighted(code: Code) -> tuple[list[Markup], int]:
    """Its lines, and how many characters are left out."""
    shown = printable(code.text[:_MAX_CODE_CHARACTERS].replace("\r\n", "\n"))
    return _lines(shown, code.language), max(len(code.text) - _MAX_CODE_CHARACTERS, 0)


@lru_cache(1024)
def _lines(text: str, language: str) -> list[Markup]:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        lexer = get_lexer_by_name("text", stripnl=False)
    lines = highlight(text, lexer, HtmlFormatter(nowrap=True)).removesuffix("\n").split("\n")
    return list(map(Markup, lines))
