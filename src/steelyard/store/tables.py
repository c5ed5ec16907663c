"""Reads users' tables: CSV as people and spreadsheets save it, and Parquet."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from steelyard.core.errors import InputError
from steelyard.core.wording import shortened
from steelyard.store.rows import MAX_ROW_CHARACTERS, UNDECODED_BYTE, Row, opened_text

_SEPARATORS = ",;\t|"
_LINES_TO_LOOK_AT = 200
_MOST_NOTES = 20
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile("[-+]?(nan|inf|infinity)", re.IGNORECASE)
_TWO_READINGS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
# As a spreadsheet may show a number. A date such as 15.03.2024, or a version, is no such one.
_SPELLED = re.compile(
    r"[-+(]?[$€£]?([0-9]+|[0-9]{1,3}([.,' \xa0][0-9]{3}|,[0-9]{2}(?=,))+)([.,][0-9]+)?\s?[%)€]?"
)
_TOTAL = re.compile("(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_TRUTH = {"true": True, "false": False}


def read_parquet(path: Path) -> Iterator[Row]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"Reading {path} needs pyarrow. Install Steelyard's extra: pip install '.[parquet]'"
        ) from None
    try:
        batches = parquet.ParquetFile(path).iter_batches()
        rows = chain.from_iterable(batch.to_pylist() for batch in batches)
        yield from (Row(f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def read_csv(
    path: Path, is_text: Callable[[str], bool], is_sought: Callable[[str], bool]
) -> list[Row]:
    """A column is numbers, truth values or JSON if all its cells are, unless it `is_text`.

    The header is the row with a name that `is_sought`, and the most that are sought or text, or
    else the first of several cells. If that leaves a doubt, the file is refused.
    """
    header, lines, records = _records(path, is_text, is_sought)
    columns = {}
    for position, name in enumerate(header):
        cells = [record[position] for record in records]
        if name:
            places = (f"{path}, line {line}" for line in lines)
            columns[name] = cells if is_text(name) else _typed(name, cells, places)
    return [
        Row(f"{path}, line {line}", dict(zip(columns, values, strict=True)))
        for line, *values in zip(lines, *columns.values(), strict=True)
    ]


def _records(
    path: Path, is_text: Callable[[str], bool], is_sought: Callable[[str], bool]
) -> tuple[list[str], list[int], list[list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    with opened_text(path) as text:
        rest = _lines(path, text)
        start = list(islice(rest, _LINES_TO_LOOK_AT))
        separator, width = _layout(start)
        header_line = _header_line(path, list(_top_lines(start, separator, is_text, is_sought)))
        reader = csv.reader(
            chain(start, rest), delimiter=separator, skipinitialspace=True, strict=True
        )
        header: list[str] = []
        lines, records, line = [], [], 1
        try:
            for record in reader:
                place, first_line, line = f"{path}, line {line}", line, reader.line_num + 1
                if UNDECODED_BYTE.search(joined := "".join(record)):
                    raise InputError(f"{place}: the text is not UTF-8. Save the file as UTF-8.")
                if not joined.strip():
                    continue
                if header:
                    lines.append(first_line)
                    records.append(_fitted(place, record, header))
                elif line > header_line and (header_line or _filled(record) > 1 or width == 1):
                    header = _header(place, record)
        except csv.Error as error:
            raise InputError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    if records and _TOTAL.fullmatch(records[-1][0].strip()) and "" in records[-1]:
        raise InputError(f"{path}, line {lines[-1]}: this row looks like a total. Remove it.")
    return header, lines, records


def _lines(path: Path, text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            limit = f"{MAX_ROW_CHARACTERS:,} characters"
            raise InputError(f"{path}, line {number}: the row is over the limit of {limit}.")
        yield line


class _Line(NamedTuple):
    """A row near the top, which may be the header."""

    end: int
    cells: list[str]
    names: set[str]
    """Those of its cells that the caller knows."""
    sought: int
    """How many of them are sought."""
    reach: int
    """Up to its last filled cell."""
    follows_alike: bool


def _header_line(path: Path, rows: list[_Line]) -> int:
    """Where the row with the most known names ends, or 0. Above it are titles and notes."""
    possible = [
        row for n, row in enumerate(rows) if len(row.names) > 1 or _heads(row, rows[n + 1 :])
    ]
    # One such word far down a table is data.
    named = [row for n, row in enumerate(possible) if len(row.names) > (n > _MOST_NOTES)]
    if not (headers := [row for row in named if row.sought]):
        return 0
    best = max(headers, key=lambda row: len(row.names))
    place = rows.index(best)
    if len(best.names) > 1:
        is_inside = best.sought == 1 and best.follows_alike and rows[place - 1] is not headers[0]
        rivals = headers[:1] if is_inside or possible.index(best) > _MOST_NOTES else []
    else:
        below = rows[place + 1 :]
        rivals = [row for row in below[:-1] if row in named and not _is_data(row, best, below)]
        rivals += possible[:1] if best.follows_alike else []
    for rival in (row for row in rivals if row is not best):
        upper, lower = sorted((best, rival))
        raise InputError(
            f"{path}: line {upper.end} or line {lower.end} could be the header. In the first there "
            f"are {_shown(upper)}, and in the second {_shown(lower)}. Remove any notes above the "
            "header, or name its columns `input` and `reference`, or with --input and --reference."
        )
    return best.end


def _is_data(row: _Line, header: _Line, body: list[_Line]) -> bool:
    """Whether its known word is a value, such as the language `id` or the label `spam`."""
    recurs = sum(each.names == row.names for each in body) > 1
    if row.names == header.names:
        return recurs and row.follows_alike
    return recurs or (row.follows_alike and row is not body[0])


def _top_lines(
    lines: list[str],
    separator: str,
    is_text: Callable[[str], bool],
    is_sought: Callable[[str], bool],
) -> Iterator[_Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    above = 0
    with suppress(csv.Error):
        for cells in reader:
            if filled := _filled(cells):
                names = {cell.strip().lower() for cell in cells if is_sought(cell) or is_text(cell)}
                sought = sum(map(is_sought, names))
                yield _Line(reader.line_num, cells, names, sought, _reach(cells), filled == above)
            above = filled


def _heads(row: _Line, below: list[_Line]) -> bool:
    """Whether it is as wide as most of the rows below."""
    return 2 * sum(each.reach <= row.reach <= len(each.cells) for each in below) >= len(below)


def _shown(row: _Line) -> str:
    return shortened(", ".join(cell.strip() for cell in row.cells[: row.reach]), 80)


def _reach(record: list[str]) -> int:
    return max(position for position, cell in enumerate(record, 1) if cell.strip())


def _filled(record: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _layout(lines: list[str]) -> tuple[str, int]:
    """The separator that splits the most lines alike, and into how many cells."""
    best = (0, 1, ",")
    for separator in _SEPARATORS:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        for width, count in widths.items():
            if width > 1 and (count, width) > best[:2]:
                best = (count, width, separator)
    return best[2], best[1]


def _header(place: str, record: list[str]) -> list[str]:
    names = [name.strip() for name in record]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{place}: the header has the column {name!r} twice. Rename one.")
    return names


def _fitted(place: str, record: list[str], header: list[str]) -> list[str]:
    named = _reach(header)
    if len(record) < named or _filled(record[named:]):
        raise InputError(
            f"{place}: the row has {len(record)} cells, but the header has {named}. "
            "Put a cell that holds the separator in quotation marks, or remove the row."
        )
    if [cell.strip() for cell in record[:named]] == header[:named]:
        raise InputError(f"{place}: the header is repeated. Remove it.")
    return record + [""] * (len(header) - len(record))


def _typed(name: str, cells: list[str], places: Iterator[str]) -> list[Any]:
    given = {cell.strip() for cell in cells} - {""}
    convert = _conversion(given)
    if convert is None:
        # Kept as text, such a column would never equal a candidate's numbers.
        others = {cell for cell in given if not _DECIMAL.fullmatch(cell)}
        spelled = set(filter(_SPELLED.fullmatch, others))
        numbers = sum(cell.strip() in given and cell.strip() not in others for cell in cells)
        odd = others if 2 * numbers > len(cells) or others == spelled else set()
        odd = {cell for cell in odd if not cell.isdigit()}  # codes with leading zeros are text
        odd = {cell for cell in odd if not _DECIMAL.fullmatch(cell.replace(",", "."))} or odd
        for cell, place in zip(cells, places, strict=True):
            if cell.strip() in odd:
                raise InputError(
                    f"{place}: {cell[:40]!r} is not a plain number, as the column {name} seems to "
                    f"need. Write it like 1234.5, or pass --text {name} to keep the column as text."
                )
        return cells
    return [convert(cell.strip()) if cell.strip() else None for cell in cells]


def _conversion(given: Collection[str]) -> Callable[[str], Any] | None:
    def number(cell: str) -> float:
        return int(cell) if _WHOLE.fullmatch(cell) else float(cell.replace(",", "."))

    def all_numbers(cells: Collection[str]) -> bool:
        finite = [cell for cell in cells if not _NOT_FINITE.fullmatch(cell)]
        return bool(finite) and all(map(_DECIMAL.fullmatch, finite))

    if all_numbers(given):
        return number
    commas = [cell for cell in given if "," in cell]
    # 1,234 may be a thousand or one. A cell such as 1,5 settles it for the column.
    if (
        not all(map(_TWO_READINGS.fullmatch, commas))
        and not any("." in cell for cell in given)
        and all_numbers([cell.replace(",", ".") for cell in given])
    ):
        return number
    if given and all(cell.lower() in _TRUTH for cell in given):
        return lambda cell: _TRUTH[cell.lower()]
    if given and all(cell[0] in "[{" for cell in given):
        with suppress(ValueError, RecursionError):
            for cell in given:
                json.loads(cell)
            return json.loads
    return None
