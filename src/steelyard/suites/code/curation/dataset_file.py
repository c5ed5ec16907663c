"""Writes a dataset in EvalPerf's format."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from steelyard.core.errors import InputError
from steelyard.store.files import writing
from steelyard.suites.code.curation.selection import Reference
from steelyard.suites.code.output_files import check_output, write_rows
from steelyard.suites.code.tasks import TaskHead


def dataset_row(
    task: TaskHead, arguments: bytes, references: Sequence[Reference]
) -> dict[str, Any]:
    return {
        "task_id": task.id,
        "entry_point": task.entry_point,
        "pe_input": f"[{arguments.decode()}]",
        "reference": [each.source for each in references],
        "scores": [each.score for each in references],
    }


def check_dataset_path(path: Path, inputs: Iterable[Path]) -> None:
    check_output("The dataset", path, inputs)
    if _is_parquet(path) and not find_spec("pyarrow"):
        raise InputError(
            f"Writing {path} needs pyarrow. Install Steelyard's extra: pip install '.[parquet]'"
        )


def write_dataset(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Memory holds one row at a time."""
    if _is_parquet(path):
        with writing(path) as file:
            _write_parquet(file, rows)
    else:
        write_rows(path, rows)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _write_parquet(file: BinaryIO, rows: Iterable[dict[str, Any]]) -> None:
    import pyarrow
    from pyarrow import parquet

    columns = dict.fromkeys(("task_id", "entry_point", "pe_input"), pyarrow.string())
    lists = {"reference": pyarrow.string(), "scores": pyarrow.float64()}
    schema = pyarrow.schema(columns | {name: pyarrow.list_(kind) for name, kind in lists.items()})
    with parquet.ParquetWriter(file, schema) as writer:
        for row in rows:
            writer.write_table(pyarrow.Table.from_pylist([row], schema))
