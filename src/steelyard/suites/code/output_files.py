"""What the commands' output files share: the check before any work, and the writing of rows."""

import gzip
import json
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from steelyard.core.errors import InputError
from steelyard.store.files import writable, writing


def check_output(what: str, path: Path, inputs: Iterable[Path]) -> None:
    """`what` begins the message. An input may be a folder of programs."""
    target = path.resolve()
    for given in map(Path.resolve, inputs):
        if target == given or (target.suffix.lower() == ".py" and target.is_relative_to(given)):
            raise InputError(f"{what} would overwrite {path}. Give another --output-file.")
    if not writable(path):
        raise InputError(f"{what} cannot be written to {path}. Give another --output-file.")


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """A name that ends in `.json` gets an array, and `.gz` is packed. Memory holds one row."""
    name = path.name.lower()
    as_array, packed = name.removesuffix(".gz").endswith(".json"), name.endswith(".gz")
    with (
        writing(path) as file,
        gzip.GzipFile("", "wb", 6, file, 0) if packed else nullcontext(file) as out,
    ):
        out.write(b"[" if as_array else b"")
        for number, row in enumerate(rows):
            out.write(f"{',' if as_array and number else ''}{json.dumps(row)}\n".encode())
        out.write(b"]\n" if as_array else b"")
