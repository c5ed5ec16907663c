"""What is published."""

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.evaluation import Evaluation
from steelyard.core.jsonvalues import from_json
from steelyard.core.versions import Version
from steelyard.engine.inspecting import as_it_stands
from steelyard.store import evaluations, versions
from steelyard.store.database import Database


class DatasetEntry(Struct, frozen=True):
    version: Version
    items: int
    created: str

    @staticmethod
    def of(published: versions.Published) -> "DatasetEntry":
        size = from_json(published.manifest)["size"]
        return DatasetEntry(published.version, size, published.created)


class BenchmarkEntry(Struct, frozen=True):
    version: Version
    dataset: str
    items: int
    evaluations: list[Evaluation]
    """Oldest first, and without their provenance."""


def list_datasets(database: Database) -> list[DatasetEntry]:
    with database.reading() as connection:
        return list(map(DatasetEntry.of, versions.listing(connection, "dataset")))


def list_benchmarks(database: Database, name: str | None) -> list[BenchmarkEntry]:
    entries = {}
    with database.reading() as connection:
        if name:
            versions.find(connection, "benchmark", name)
        for version, manifest, _ in versions.listing(connection, "benchmark"):
            if name in (None, version.name, str(version)):
                dataset = from_json(manifest)["dataset"]
                entries[version] = BenchmarkEntry(version, dataset["name"], dataset["size"], [])
        for stored in reversed(evaluations.newest(connection, None)):
            if entry := entries.get(stored.evaluation.benchmark):
                entry.evaluations.append(
                    replace(as_it_stands(database, stored.evaluation), provenance={})
                )
    return list(entries.values())
