"""Reads a user's file that holds one document, and checks its fields."""

import re
import tomllib
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from steelyard.core.errors import InputError
from steelyard.store.rows import UNDECODED_BYTE, check_nesting, opened_text, read_rows

MAX_TEXT_CHARACTERS = 1_000_000

Shape = TypeVar("Shape")


def read_document(path: Path) -> dict[str, Any]:
    """One JSON object, within the limits of a row."""
    rows = list(islice(read_rows(path), 2))
    if len(rows) != 1:
        raise InputError(f"{path} must hold one JSON object, but has {'more' if rows else 'none'}.")
    check_nesting(rows[0], rows[0].fields)
    return rows[0].fields


def read_text(path: Path) -> str:
    with opened_text(path) as file:
        text = file.read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
    if UNDECODED_BYTE.search(text):
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def lowered(value: Any) -> Any:
    """With the keys of every object in lower case."""
    if isinstance(value, dict):
        return {key.strip().lower(): lowered(each) for key, each in value.items()}
    return list(map(lowered, value)) if isinstance(value, list) else value


def converted(path: Path, value: Any, shape: type[Shape], within: str = "") -> Shape:
    """An error names the field. A number may be written as text."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        field = (within + place.removesuffix("`")).lstrip(".")
        if missing := re.search("missing required field `(.*)`", cause):
            name = f"{field}.{missing[1]}".lstrip(".")
            raise InputError(f"{path}: the field `{name}` is missing. Add it.") from None
        raise InputError(f"{path}: the field `{field}` is wrong. {cause}.") from None
