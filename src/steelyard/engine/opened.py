"""One evaluation, ready to be looked at: its items, their trials, and searches among them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from steelyard.core.dataset import Item
from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Evaluation
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.engine.index import Index, Positions, index_from, index_of
from steelyard.engine.inspecting import as_it_stands, trial_fields
from steelyard.engine.items import item_from
from steelyard.engine.plan import Plan, StoredBenchmark
from steelyard.engine.results import Results, stored_results
from steelyard.store import trials
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored

Trial = dict[str, Any]
"""As `steelyard benchmark evidence --json` gives it, without the item's own fields."""

_ANSWER_START_CHARACTERS = 400


class Selection(NamedTuple):
    """An empty part lets every item through."""

    text: str = ""
    outcome: str = ""
    failure: str = ""
    tag: str = ""
    sort: str = ""
    """A figure, with a minus sign before it for the highest first."""


class Opened:
    """An exported file has figures for its items, but no inputs and no trials."""

    evaluation: Evaluation
    benchmark: StoredBenchmark

    def __init__(self, database: Database, source: Stored | Results) -> None:
        self._database, self._source, self.home = database, source, database.home
        self.select = lru_cache(8)(self._select)
        if isinstance(source, Results):
            self.evaluation, self.benchmark = source.evaluation, source.benchmark
        else:
            self._plan = Plan.from_text(source.plan)
            self.evaluation = as_it_stands(database, source.evaluation)
            self.benchmark = self._plan.benchmark

    @property
    def has_trials(self) -> bool:
        return isinstance(self._source, Stored)

    @cached_property
    def identity(self) -> str:
        """A file may have been edited, so its id does not stand for its content."""
        source = self._source
        if isinstance(source, Results):
            return digest_json(to_json([source.evaluation, source.benchmark, source.items]))
        return source.evaluation.id

    @property
    def is_complete(self) -> bool:
        return self.evaluation.state == "complete"

    @property
    def metrics(self) -> dict[str, float]:
        return dict(self.evaluation.summary.metrics) if self.evaluation.summary else {}

    @property
    def finished(self) -> int:
        if self.is_complete:
            return self.evaluation.trials
        return sum(self.index.outcomes.counts.values())

    @cached_property
    def index(self) -> Index:
        if isinstance(self._source, Results):
            return index_from(self._source.items, self._source.counts)
        return index_of(self._database, self._source, self._plan)

    def results(self) -> Results:
        if isinstance(self._source, Results):
            return self._source
        return stored_results(self._database, self._source)

    def items(self, positions: Sequence[int]) -> list[Item]:
        if positions and not 0 <= min(positions) <= max(positions) < self.index.size:
            raise InputError(f"{self.evaluation.dataset} has no item at that position.")
        if isinstance(self._source, Results):
            return [Item(self._source.items.ids[position], None) for position in positions]
        found = []
        with self.home.artifacts.open(self.benchmark.dataset.digest) as file:
            for position in positions:
                file.seek(self.index.offsets[position])
                found.append(item_from(file.readline()))
        return found

    def trials(self, numbers: range) -> dict[int, Trial]:
        """Those that have an answer."""
        if isinstance(self._source, Results):
            return {}
        with self._database.reading() as connection:
            found = trials.all_trials(connection, self._source.key, numbers)
            return {n: trial_fields(answer, score) for n, answer, score in found}

    def answer_starts(self, numbers: Sequence[int]) -> dict[int, str]:
        """The start of each one's JSON, or its error's message."""
        if isinstance(self._source, Results):
            return {}
        with self._database.reading() as connection:
            key = self._source.key
            found = trials.answer_starts(connection, key, numbers, _ANSWER_START_CHARACTERS)
        return {
            trial: from_json(error)["message"] if error else value or ""
            for trial, (value, error) in found.items()
        }

    def _select(self, wanted: Selection) -> Positions:
        """The positions of the items that match. An item matches if any of its trials does."""
        index = self.index
        kept = np.ones(index.size, bool)

        def keep(positions: Positions) -> None:
            matching = np.zeros(index.size, bool)
            matching[positions] = True
            kept[:] &= matching

        for label, labels in (wanted.outcome, index.outcomes), (wanted.failure, index.failures):
            if label:
                keep(index.positions_of(labels.trials_with(label)))
        if wanted.tag:
            keep(index.tagged(wanted.tag))
        if wanted.text:
            keep(self._mentioning(wanted.text))
        positions = np.flatnonzero(kept)
        name, sign = wanted.sort, 1
        if name not in index.figures:
            name, sign = name.removeprefix("-"), -1
        if name not in index.figures:
            return positions
        return positions[np.argsort(sign * index.figures[name][positions], kind="stable")]

    def _mentioning(self, text: str) -> Positions:
        """In an item's id, input, reference or tags, or in an answer to it."""
        assert isinstance(self._source, Stored)
        # What is stored is JSON, where a letter beyond ASCII has another escape in each case.
        cases = (text, text.lower(), text.upper(), text.capitalize())
        found: list[int] = []
        for spelling in {to_json(each)[1:-1].lower() for each in cases}:
            with self._database.reading() as connection:
                answered = trials.mentioning(connection, self._source.key, spelling)
            found += self.index.positions_of(answered).tolist()
            needle = spelling.encode()
            with self.home.artifacts.open(self.benchmark.dataset.digest) as lines:
                found += (n for n, line in enumerate(lines) if needle in line.lower())
        return np.array(found, np.int64)
