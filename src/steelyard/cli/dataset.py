"""`steelyard dataset`: publish datasets, and look at them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import JsonFlag, show

app = typer.Typer(help="Publish datasets, and look at them.", no_args_is_help=True)

_ITEMS_AFTER_ADDING = 3


@app.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """List the published datasets."""
    from steelyard.api import open_store
    from steelyard.engine.listing import list_datasets
    from steelyard.report.evaluations import datasets_report

    with open_store() as store:
        show(datasets_report(list_datasets(store)), as_json=as_json)


@app.command("show")
def show_(
    dataset: Annotated[str, Argument(help="NAME@VERSION, or NAME for its highest version.")],
    limit: Annotated[int, Option(min=0, help="How many items to show.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """Show a dataset's items."""
    from steelyard.api import open_store
    from steelyard.engine.datasets import first_items
    from steelyard.report.evaluations import dataset_report

    with open_store() as store:
        show(dataset_report(*first_items(store, dataset, limit)), as_json=as_json)


@app.command()
def add(
    file: Annotated[Path, Argument(help="A JSONL, JSON, CSV or Parquet file.")],
    name: Annotated[str | None, Option(help="By default, the file's.")] = None,
    version: Annotated[int | None, Option(help="The number for new content.")] = None,
    id: Annotated[str, Option(help="The field that holds the id.")] = "id",
    input: Annotated[list[str] | None, Option(help="A field of the input.")] = None,
    reference: Annotated[list[str] | None, Option(help="A field of the reference.")] = None,
    files: Annotated[list[str] | None, Option(help="A field that holds a file's path.")] = None,
    text: Annotated[list[str] | None, Option(help="A CSV column to keep as text.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Publish a file as a dataset, and show how its first items were read."""
    from steelyard.api import open_store
    from steelyard.engine.datasets import add_dataset
    from steelyard.store.dataset_files import Columns, read_dataset

    columns = Columns(id, *(each or () for each in (input, reference, files, text)))
    with open_store() as store:
        published = add_dataset(store, read_dataset(file, name, columns), version)
    show_(published, _ITEMS_AFTER_ADDING, as_json)
