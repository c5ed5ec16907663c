from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from steelyard.report.blocks import Table
from steelyard.report.html import as_html
from steelyard.report.markdown import as_markdown
from steelyard.report.model import Figure, Report, Section

AWKWARD = [
    "<b>List<int></b> &amp; co",
    "a|b `c` *d* _e_ [f](g) ~~h~~ \\",
    "# C #",
    "1. first",
    "- item",
    "snake_case",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def from_markdown(report):
    return MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(report))


@pytest.mark.parametrize("render", [as_html, from_markdown])
@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(render, text):
    table = Table([text, "n"], [[text, 1]])
    page = Page(
        render(Report(title=text, tables=[table], warnings=[text], notes=[text], document={}))
    )
    assert page.texts.count(text) == 5 + ("title" in page.tags)
    assert not page.tags & {"b", "a", "em", "code", "s", "ol", "ul"}


@pytest.mark.parametrize("render", [as_html, from_markdown])
def test_figures_keep_their_intervals_and_empty_tables_are_left_out(render):
    figures = [Figure("pass@1", 0.5, (0.25, 0.75)), Figure("alone", 1)]
    tables = [Table(["nothing"], []), Table(["cell"], [["two\nlines\x1b"], [None]])]
    report = Report(sections=[Section("Tests", "tests", figures)], tables=tables, document={})
    texts = set(Page(render(report)).texts)
    assert {"pass@1", "0.500", "0.250 to 0.750", "not defined", "two lines\\x1b", "-"} <= texts
    assert "nothing" not in texts
