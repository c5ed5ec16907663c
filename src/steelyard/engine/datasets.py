"""Publishing a dataset by itself, and reading a published one."""

from itertools import islice

from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import InputError
from steelyard.core.versions import check_name
from steelyard.engine.items import InputFiles, item_from, item_lines
from steelyard.engine.listing import DatasetEntry
from steelyard.engine.numbering import numbered
from steelyard.engine.plan import StoredDataset
from steelyard.store import versions
from steelyard.store.database import Database
from steelyard.store.home import Home


def add_dataset(database: Database, dataset: StoredDataset, number: int | None) -> str:
    """Returns its `NAME@VERSION`."""
    with database.writing() as connection:
        return str(numbered(connection, {"dataset": dataset}, number)["dataset"])


def check_dataset(database: Database, dataset: StoredDataset) -> None:
    """One that a client has sent is held to the same rules as one that is made here."""
    check_name("dataset", dataset.name)
    with database.reading() as connection:
        known = map(DatasetEntry.of, versions.listing(connection, "dataset", dataset.name))
    if any((each.version.digest, each.items) == (dataset.digest, dataset.size) for each in known):
        return
    if database.home.artifacts.fetch([dataset.digest]):
        raise InputError(f"The items of {dataset.name} have not been sent.")
    try:
        items = list(map(item_from, item_lines(dataset, database.home.artifacts)))
    except (ValueError, TypeError, RecursionError):
        items = []
    if len(Dataset(dataset.name, items).items) != dataset.size:
        raise InputError(f"{dataset.name} has {len(items):,} items, not {dataset.size:,}.")


def first_items(database: Database, reference: str, most: int) -> tuple[DatasetEntry, list[Item]]:
    with database.reading() as connection:
        entry = DatasetEntry.of(versions.find(connection, "dataset", reference))
    with database.home.artifacts.open(entry.version.digest) as lines:
        return entry, list(map(item_from, islice(lines, most)))


def loaded(dataset: StoredDataset, home: Home) -> Dataset:
    files = InputFiles(home)
    return Dataset(
        dataset.name, [item_from(line, files) for line in item_lines(dataset, home.artifacts)]
    )
