"""`steelyard dataset`: publish datasets, and look at them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import JsonFlag, show
from steelyard.cli.place import open_venue, placed

app = typer.Typer(help="Publish datasets, and look at them.", no_args_is_help=True)

_ITEMS_AFTER_ADDING = 3


@app.command("list")
@placed
def list_(as_json: JsonFlag = False) -> None:
    """List the published datasets."""
    from steelyard.operations import ListDatasets
    from steelyard.report.evaluations import datasets_report

    with open_venue() as venue:
        show(datasets_report(venue.ask(ListDatasets())), as_json=as_json)


@app.command("show")
@placed
def show_(
    dataset: Annotated[str, Argument(help="NAME@VERSION, or NAME for its highest version.")],
    limit: Annotated[int, Option(min=0, help="How many items to show.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """Show a dataset's items."""
    from steelyard.operations import ShowDataset
    from steelyard.report.evaluations import dataset_report

    with open_venue() as venue:
        show(dataset_report(*venue.ask(ShowDataset(dataset, limit))), as_json=as_json)


@app.command()
@placed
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
    from steelyard.engine.items import store_dataset
    from steelyard.operations import AddDataset, ShowDataset
    from steelyard.report.evaluations import dataset_report
    from steelyard.store.dataset_files import Columns, read_dataset

    columns = Columns(id, *(each or () for each in (input, reference, files, text)))
    with open_venue() as venue:
        stored = store_dataset(read_dataset(file, name, columns), venue.home.artifacts)
        first = ShowDataset(venue.ask(AddDataset(stored, version)), _ITEMS_AFTER_ADDING)
        show(dataset_report(*venue.ask(first)), as_json=as_json)
