"""Where a suite's evaluations run and are kept. This one is the user's own store."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import cached_property
from typing import Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from steelyard.core.evaluation import Answer, Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import Summary
from steelyard.core.versions import Kind
from steelyard.engine import errands, evaluating
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.dispatch import results_of
from steelyard.engine.evaluating import Finished
from steelyard.engine.plan import StoredBenchmark, StoredProgram
from steelyard.engine.results import Exported, ExportedHere
from steelyard.engine.wire import Job
from steelyard.engine.workers import ClusterStore
from steelyard.store import evaluations, trees, trials, versions
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home

Given = TypeVar("Given")
Found = TypeVar("Found")
Answered = TypeVar("Answered", covariant=True)
TrialRow = tuple[int, Answer, Score | None]


class Question(Protocol[Answered]):
    def perform(self, database: Database) -> Answered: ...


class Venue(ExitStack):
    is_here = True
    """Whether programs run on this machine."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home

    @cached_property
    def database(self) -> Database:
        """This machine's own. Models' replies are kept there, wherever they are judged."""
        return self.enter_context(Database(self.home))

    def ask(self, question: Question[Found]) -> Found:
        return question.perform(self.database)

    def exported(self, path: str) -> Exported:
        return ExportedHere(path, "")

    def place_of(self, output: str) -> str:
        """Where the user finds an artifact that a trial made."""
        return str(self.home.outputs.path(output))

    def evaluate(
        self, benchmark: StoredBenchmark, candidate: StoredProgram | Recorded, options: RunOptions
    ) -> Finished:
        return evaluating.evaluate(self.database, benchmark, candidate, self._for_workers(options))

    def resume(self, reference: str, options: RunOptions) -> Stored:
        return evaluating.resume(self.database, reference, options)

    def rescore(self, reference: str, benchmark: StoredBenchmark, options: RunOptions) -> Stored:
        from steelyard.engine.rescoring import rescoring

        return evaluating.evaluate(
            self.database, benchmark, *rescoring(self.database, reference, benchmark, options)
        ).stored

    def published(self, kind: Kind, reference: str) -> versions.Published:
        with self.database.reading() as connection:
            return versions.find(connection, kind, reference)

    def trials(self, stored: Stored) -> Generator[TrialRow, None, None]:
        """Those that have an answer, in their order."""
        with self.database.reading() as connection:
            yield from trials.all_trials(connection, stored.key)

    def evidence(self, stored: Stored, kind: type[Found], every: int = 1) -> list[Found]:
        """Of a complete evaluation's trials."""
        scores = (score for trial, _, score in self.trials(stored) if score and not trial % every)
        return [msgspec.convert(from_json(score.evidence), kind) for score in scores]

    def summaries(self, candidate_name: str) -> list[Summary]:
        """Newest first."""
        return summaries_of(self.database, candidate_name)

    def on_a_worker(
        self, errand: Callable[[Given, Home], Found], given: Given, folders: trees.Folders
    ) -> tuple[Found, str | None]:
        """What a function of a suite's returns where the evaluators run, and that worker's name."""
        if self.is_here:
            return errand(given, self.home), None
        text = trees.sent(to_json(msgspec.to_builtins(given)), folders, self.home.artifacts)
        return errands.result_of(errand, self._run_errand(errands.name_of(errand), text))

    def _run_errand(self, name: str, text: str) -> str:
        return run_errand(self.database, name, text)

    def _for_workers(self, options: RunOptions) -> RunOptions:
        if self.is_here:
            return options
        text = trees.sent(to_json(options.settings), options.folders, self.home.artifacts)
        return replace(options, settings=from_json(text))


def summaries_of(database: Database, candidate_name: str) -> list[Summary]:
    with database.reading() as connection:
        found = evaluations.newest(
            connection, None, candidate_name=candidate_name, state="complete"
        )
    return [each.evaluation.summary for each in found if each.evaluation.summary]


def run_errand(database: Database, name: str, text: str) -> str:
    assert isinstance(database, ClusterStore)
    with database.crew(None, patient=False) as crew:
        job = Job.of(errands.ErrandRunner, name.encode())
        return results_of(crew, job, [text.encode()], "A worker")[0].decode()
