"""A report as one HTML file, with as many of the pages behind it as fit."""

from collections import deque
from collections.abc import Iterator
from urllib.parse import parse_qsl

from msgspec.structs import replace

from steelyard.core.wording import counted
from steelyard.report.blocks import Link, Table
from steelyard.report.findings import Findings
from steelyard.report.front_page import front_page
from steelyard.report.html import as_html, size_in_file
from steelyard.report.model import Report
from steelyard.report.pages import addresses as at
from steelyard.report.pages.routes import page_at

_MOST_BYTES = 8_000_000
_MOST_PAGES = 1000
_MOST_THAT_DO_NOT_FIT = 20


def as_bundle(findings: Findings) -> str:
    front = front_page(findings)
    pages: dict[str, Report] = {}
    room, misfits = _MOST_BYTES - size_in_file(front), 0
    # Each page's links are taken in turns, so that no one list fills the file.
    sources = deque([_addresses_in(front)])
    trials: list[at.ItemAt] = []
    overviews = [
        a for a in _addresses_in(front) if isinstance(a, at.EvaluationAt | at.ComparisonAt)
    ]
    while (overviews or sources) and len(pages) < _MOST_PAGES and misfits < _MOST_THAT_DO_NOT_FIT:
        address = overviews.pop(0) if overviews else _next(sources)
        if address is None or str(address) in pages:
            continue
        page = page_at(findings.site, address)
        if (size := size_in_file(page)) > room:
            misfits += 1
            continue
        room -= size
        pages[str(address)] = page
        sources.append(_addresses_in(page))
        if isinstance(address, at.ItemAt):
            trials.append(address)
    return as_html(replace(front, notes=[*front.notes, *_left_out(findings, trials)]), pages)


def _next(sources: deque[Iterator[at.Address]]) -> at.Address | None:
    if (address := next(sources[0], None)) is None:
        sources.popleft()
    else:
        sources.rotate(-1)
    return address


def _addresses_in(page: Report) -> Iterator[at.Address]:
    """Those that need no search, filter or turning of pages."""
    tables = (b for part in page.parts for b in part.blocks if isinstance(b, Table))
    links = (
        cell for table in tables for row in table.rows for cell in row if isinstance(cell, Link)
    )
    for link in links:
        path, _, query = link.to.partition("?")
        address = at.address_from(path, dict(parse_qsl(query)))
        is_narrowed = any(getattr(address, name, "") for name in ("tag", "outcome", "failure"))
        if not is_narrowed and not isinstance(address, at.DownloadAt):
            yield address


def _left_out(findings: Findings, included: list[at.ItemAt]) -> Iterator[str]:
    """Each page that is `included` shows another trial."""
    for opened in findings.site.everyone:
        evaluation, name = opened.evaluation, findings.site.name_of(opened)
        shown = [each.position for each in included if each.id == name]
        title = f"{evaluation.candidate} on {evaluation.benchmark}"
        if not opened.has_trials:
            yield f"Left out of {title}: inputs and answers, which an exported file does not hold."
        elif len(shown) < evaluation.trials:
            yield (
                f"Left out of {title}: the details of {evaluation.trials - len(shown):,} of "
                f"{counted(evaluation.trials, 'trial')}. "
                f"There are pages for {len(set(shown)):,} of {counted(opened.index.size, 'item')}."
            )
    yield "This file holds no artifacts. `steelyard view` has those, and every trial."
