"""What can be asked of a store. Each is the same on this machine and, at its route, on a server."""

from contextlib import closing
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from steelyard.core.dataset import Item
from steelyard.core.evaluation import Evaluation
from steelyard.core.results import Comparison, Ranking
from steelyard.engine import datasets, inspecting, listing, removing, results
from steelyard.engine.inspecting import Status, TrialFilter
from steelyard.engine.listing import BenchmarkEntry, DatasetEntry
from steelyard.engine.plan import StoredDataset
from steelyard.engine.results import Reference
from steelyard.report.written import Form, Written
from steelyard.store.database import Database
from steelyard.store.tokens import Role
from steelyard.views import has_own_gate, view_of

MAX_EVIDENCE = 20_000

Count = Annotated[int, Meta(ge=0, le=10**9)]


class Operation(Struct, frozen=True, forbid_unknown_fields=True):
    route: ClassVar[str]
    role: ClassVar[Role | None] = "read"
    """The least that a token needs. With None, any valid one will do."""


class ListBenchmarks(Operation, frozen=True):
    """The published benchmarks, with their evaluations."""

    route = "GET /api/benchmarks"
    name: str | None = None

    def perform(self, database: Database) -> list[BenchmarkEntry]:
        return listing.list_benchmarks(database, self.name)


class ListDatasets(Operation, frozen=True):
    """The published datasets."""

    route = "GET /api/datasets"

    def perform(self, database: Database) -> list[DatasetEntry]:
        return listing.list_datasets(database)


class ShowDataset(Operation, frozen=True):
    """A dataset, and its first items."""

    route = "GET /api/datasets/items"
    dataset: str
    limit: Count = 20

    def perform(self, database: Database) -> tuple[DatasetEntry, list[Item]]:
        return datasets.first_items(database, self.dataset, self.limit)


class AddDataset(Operation, frozen=True):
    """Publish items that have been sent as an artifact. Gives NAME@VERSION."""

    route, role = "POST /api/datasets", "publish"
    dataset: StoredDataset
    version: int | None = None

    def perform(self, database: Database) -> str:
        datasets.check_dataset(database, self.dataset)
        return datasets.add_dataset(database, self.dataset, self.version)


class GetStatus(Operation, frozen=True):
    """An evaluation, with its outcomes, failures and means by tag."""

    route = "GET /api/evaluations/status"
    evaluation: str

    def perform(self, database: Database) -> Status:
        return inspecting.status_of(database, self.evaluation)


class GetEvidence(Operation, frozen=True):
    """Trials from the number `start` on, each with its number."""

    route = "GET /api/evaluations/evidence"
    evaluation: str
    item: list[str] = []
    outcome: list[str] = []
    tag: list[str] = []
    start: Count = 0
    limit: Annotated[int, Meta(ge=0, le=MAX_EVIDENCE)] = 100

    def perform(self, database: Database) -> list[tuple[int, dict[str, Any]]]:
        wanted = TrialFilter(*map(tuple, (self.item, self.outcome, self.tag)))
        with closing(
            inspecting.evidence_of(database, self.evaluation, wanted, self.start)
        ) as found:
            return list(islice(found, self.limit))


class Cancel(Operation, frozen=True):
    """Stop an evaluation. Its finished trials are kept."""

    route, role = "POST /api/evaluations/cancel", "publish"
    evaluation: str

    def perform(self, database: Database) -> Status:
        removing.cancel(database, self.evaluation)
        return inspecting.status_of(database, self.evaluation)


class Delete(Operation, frozen=True):
    """Delete evaluations. Gives them, and the bytes that were freed."""

    route, role = "POST /api/evaluations/delete", "administer"
    evaluations: list[str]

    def perform(self, database: Database) -> tuple[list[Evaluation], int]:
        return removing.delete(database, self.evaluations)


class Export(Operation, frozen=True):
    """An evaluation, and the text of the file that `compare` takes."""

    route = "POST /api/evaluations/export"
    evaluation: Reference

    def perform(self, database: Database) -> tuple[Evaluation, str]:
        return results.export(database, self.evaluation)


class Open(Operation, frozen=True):
    """An evaluation, and if asked a row for each of its items or trials."""

    route = "POST /api/evaluations/rows"
    evaluation: Reference
    rows: Literal["items", "trials"] | None = None

    def perform(self, database: Database) -> tuple[Evaluation, list[dict[str, Any]]]:
        from steelyard.report.findings import opened_all
        from steelyard.report.rows import item_rows, trial_rows

        (opened,) = opened_all(database, [self.evaluation])
        rows = trial_rows if self.rows == "trials" else item_rows
        return opened.evaluation, list(rows(opened)) if self.rows else []


class Compare(Operation, frozen=True):
    """Whether the new evaluation is really better than the old."""

    route = "POST /api/comparisons"
    old: Reference
    new: Reference
    costs: list[str] = []
    margin: float | None = None

    def perform(self, database: Database) -> Comparison:
        from steelyard.engine.comparing import compare

        old, new = results.pair_from(database, self.old, self.new)
        found = compare(database, old, new, self.costs, self.margin)
        if not has_own_gate(new.benchmark):
            return found
        from steelyard.engine.opened import Opened

        changes = view_of(new.benchmark).changes(Opened(database, old), Opened(database, new))
        return replace(found, slower=list(changes.regressions)) if changes else found


class Rank(Operation, frozen=True):
    """A benchmark's candidates in order. A `digest` picks the version by its content."""

    route = "GET /api/rankings"
    benchmark: str
    digest: str | None = None
    metric: str | None = None

    def perform(self, database: Database) -> Ranking:
        from steelyard.engine.ranking import rank

        return rank(database, self.benchmark, self.digest, self.metric)


class WriteReport(Operation, frozen=True):
    """A report as Markdown, JSON, CSV or HTML."""

    route = "POST /api/reports"
    evaluations: list[Reference]
    form: Form = Form()

    def perform(self, database: Database) -> Written:
        from steelyard.report.documents import written
        from steelyard.report.findings import opened_all

        return written(database, view_of, opened_all(database, self.evaluations), self.form)
