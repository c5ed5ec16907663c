"""Makes a dataset of a user's file: JSON lines, JSON, CSV or Parquet."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import InputError
from steelyard.core.versions import name_from
from steelyard.core.wording import listed
from steelyard.store.rows import Row, check_nesting, file_stem, read_rows
from steelyard.store.tables import read_csv, read_parquet

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class Columns(NamedTuple):
    """Which of a row's fields go where. By default the fields' own names say."""

    id: str = "id"
    input: Sequence[str] = ()
    reference: Sequence[str] = ()
    files: Sequence[str] = ()
    """Fields that hold the path of a file, from the dataset's folder."""
    text: Sequence[str] = ()
    """CSV columns that are text, even if they look like numbers."""


def read_dataset(path: Path, name: str | None, columns: Columns) -> Dataset:
    items: dict[str, Item] = {}
    layouts: dict[tuple[str, ...], _Layout] = {}
    for number, row in enumerate(_rows(path, columns), 1):
        check_nesting(row, row.fields)
        try:
            fields = tuple(row.fields)
            if fields not in layouts:
                layouts[fields] = _Layout(fields, columns, path.parent)
            item = layouts[fields].item(row.fields, number)
            if len({layout.has_id for layout in layouts.values()}) > 1:
                raise InputError("only some rows have an id. Give one to all of them, or to none.")
        except InputError as error:
            raise row.error(str(error)) from None
        if items.setdefault(item.id, item) is not item:
            raise row.error(f"the id {item.id} is a duplicate. Give each item its own.")
    if not items:
        raise InputError(f"The dataset in {path} is empty. Give it at least one item.")
    return Dataset(name or name_from(file_stem(path)), list(items.values()))


def _rows(path: Path, columns: Columns) -> Iterable[Row]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    if suffix in _TABLE_SUFFIXES:
        text = {_folded(name) for name in (columns.id, *columns.files, *columns.text)}
        parts = {"input", "reference", *map(_folded, (*columns.input, *columns.reference))}
        return read_csv(
            path,
            is_text=lambda name: _folded(name) in text | {"tags"},
            is_sought=lambda name: (
                not parts.isdisjoint((_folded(name), _folded(name).split(".")[0]))
            ),
        )
    return _unwrapped(read_rows(path))


def _unwrapped(rows: Iterable[Row]) -> Iterable[Row]:
    """A file may also be one object, with the rows under `items`."""
    for row in rows:
        inner = row.get("items")
        if (
            row.get("input", ...) is ...
            and isinstance(inner, list)
            and row.fields.keys() <= {"name", "items"}
        ):
            for number, fields in enumerate(inner, 1):
                if not isinstance(fields, dict):
                    raise row.error(f"item {number} must be a JSON object.")
                yield Row(f"{row.place}, item {number}", fields)
        else:
            yield row


def _folded(name: str) -> str:
    return name.strip().lower()


def _as_written(name: str) -> str:
    """`input.userId` keeps its case. A spreadsheet's `INPUT.TEXT` or `Input.Text` has none."""
    return name.lower() if name.isupper() or name.istitle() else name


class _Layout:
    """How rows with these fields become items."""

    def __init__(self, fields: Sequence[str], columns: Columns, folder: Path) -> None:
        self._fields, self._folder = fields, folder
        self._id = self._find(columns.id, required=columns.id != "id")
        self.has_id = self._id is not None
        self._tags = self._find("tags", required=False)
        self._files = [self._find(name) for name in columns.files]
        self._reference = self._part("reference", columns.reference)
        self._input = self._part("input", columns.input)
        unused = set(fields) - {self._id, self._tags, *self._input.values()}
        if self._input and not self._reference and unused and not columns.input:
            raise InputError(
                f"no field is named `reference`, and {listed(sorted(unused))} would be dropped. "
                "Name the reference with --reference or, if there is none, the input with --input."
            )
        if not self._input:
            if not self._reference:
                # Handing the candidate every field would hand it the answer.
                raise InputError(
                    f"no field is named `input` or `reference`; there are {listed(fields)}. "
                    "Rename them, or say which is which with --input and --reference."
                )
            taken = {self._id, self._tags, *self._reference.values()}
            self._input = {name: name for name in fields if name not in taken}
        if not self._input:
            raise InputError("the row has no `input`. Add one.")

    def item(self, fields: dict[str, Any], number: int) -> Item:
        for name in filter(None, self._files):
            fields[name] = self._file(fields[name])
        item_id: Any = fields[self._id] if self._id else number
        if isinstance(item_id, float) and item_id.is_integer():
            item_id = int(item_id)
        tags: Any = fields[self._tags] if self._tags else None
        if isinstance(tags, str):
            tags = [
                tag for each in re.split("[,;|]", tags.strip("[]")) if (tag := each.strip(" '\""))
            ]
        return Item(
            item_id.strip() if isinstance(item_id, str) else item_id,
            self._value(self._input, fields),
            self._value(self._reference, fields),
            [str(tags)] if isinstance(tags, int | float) else tags,
        )

    def _find(self, name: str, *, required: bool = True) -> str | None:
        alike = (field for field in self._fields if _folded(field) == _folded(name))
        found = name if name in self._fields else next(alike, None)
        if found is None and required:
            raise InputError(f"there is no field {name!r}, only {listed(self._fields)}.")
        return found

    def _part(self, part: str, chosen: Sequence[str]) -> dict[str, str]:
        """The field behind each key of the part. The key "" stands for the whole part."""
        if chosen:
            return {name: str(self._find(name)) for name in chosen}
        if whole := self._find(part, required=False):
            return {"": whole}
        dotted = (field for field in self._fields if _folded(field).startswith(f"{part}."))
        return {_as_written(field.strip())[len(part) + 1 :]: field for field in dotted}

    def _value(self, part: dict[str, str], fields: dict[str, Any]) -> Any:
        values = {key: self._with_files(fields[field]) for key, field in part.items()}
        return values.get("", values or None)

    def _with_files(self, value: Any) -> Any:
        if type(value) is dict:
            if value.keys() == {"$file"}:
                return self._file(value["$file"])
            return {key: self._with_files(inner) for key, inner in value.items()}
        return list(map(self._with_files, value)) if type(value) is list else value

    def _file(self, name: Any) -> Path:
        if not isinstance(name, str) or not (path := self._folder / name.strip()).is_file():
            raise InputError(f"there is no file {name!r} in {self._folder.absolute()}.")
        return path.absolute()
