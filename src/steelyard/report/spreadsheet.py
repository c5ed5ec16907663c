"""Rows as CSV, in which no text can become a formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any

from steelyard.core.wording import printable

# A spreadsheet in another locale splits a row at a semicolon or a tab, even within quotes.
_STARTS_A_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_csv(rows: Iterable[Mapping[str, Any]]) -> str:
    everything = list(rows)
    names = list(dict.fromkeys(name for row in everything for name in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name, "")) for name in names] for row in everything)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _STARTS_A_FORMULA.sub("'", printable(value))
    return "" if isnan(value) else value
