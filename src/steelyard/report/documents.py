"""`steelyard report`, in each of its formats."""

from collections.abc import Callable, Sequence

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import to_json
from steelyard.engine.opened import Opened
from steelyard.engine.plan import StoredBenchmark
from steelyard.report.findings import FileSite, Findings, findings_of
from steelyard.report.front_page import front_page, report_document
from steelyard.report.markdown import MAX_COMMENT_BYTES, as_markdown
from steelyard.report.pages.suite_view import SuiteView
from steelyard.report.rows import all_item_rows, metric_rows
from steelyard.report.spreadsheet import as_csv
from steelyard.report.written import Form, Written
from steelyard.store.database import Database


def written(
    database: Database,
    view_of: Callable[[StoredBenchmark], SuiteView],
    everyone: Sequence[Opened],
    form: Form,
) -> Written:
    if form.items and form.format != "csv":
        raise InputError("--items is for CSV. Add --format csv.")
    site = FileSite(database, view_of, everyone)
    site.costs, site.margin = form.costs, form.margin
    findings = findings_of(site)
    unfinished = [each.evaluation.id for each in findings.unfinished]
    return Written(_text(findings, form), findings.regressions, unfinished, findings.compared)


def _text(findings: Findings, form: Form) -> str:
    match form.format:
        case "markdown":
            return as_markdown(front_page(findings), MAX_COMMENT_BYTES)
        case "json":
            return to_json(report_document(findings)) + "\n"
        case "csv":
            return as_csv((all_item_rows if form.items else metric_rows)(findings))
        case "html":
            from steelyard.report.bundle import as_bundle

            return as_bundle(findings)
    raise InputError(f"The format is {form.format!r}. Give markdown, json, csv or html.")
