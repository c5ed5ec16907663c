"""Publishing a dataset by itself, and reading a published one."""

from steelyard.core.dataset import Dataset, Item
from steelyard.engine.items import InputFiles, item_from, item_lines, store_dataset
from steelyard.engine.listing import DatasetEntry
from steelyard.engine.numbering import numbered
from steelyard.engine.plan import StoredDataset
from steelyard.store import versions
from steelyard.store.database import Database


def add_dataset(database: Database, dataset: Dataset, number: int | None) -> str:
    """Returns its `NAME@VERSION`."""
    stored = store_dataset(dataset, database.home.artifacts)
    with database.writing() as connection:
        return str(numbered(connection, {"dataset": stored}, number)["dataset"])


def first_items(database: Database, reference: str, most: int) -> tuple[DatasetEntry, list[Item]]:
    entry, lines = _lines(database, reference)
    return entry, list(map(item_from, lines[:most]))


def published_dataset(database: Database, reference: str) -> Dataset:
    entry, lines = _lines(database, reference)
    files = InputFiles(database.home)
    return Dataset(entry.version.name, [item_from(line, files) for line in lines])


def _lines(database: Database, reference: str) -> tuple[DatasetEntry, list[bytes]]:
    with database.reading() as connection:
        entry = DatasetEntry.of(versions.find(connection, "dataset", reference))
    stored = StoredDataset(name=entry.version.name, digest=entry.version.digest, size=entry.items)
    return entry, item_lines(stored, database.home.artifacts)
