"""An evaluation's items in arrays, so that a page of them costs the same however many there are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steelyard.core.digests import digest_json
from steelyard.core.jsonvalues import from_json
from steelyard.core.results import ItemTable
from steelyard.engine.derived import packed, unpacked
from steelyard.engine.inspecting import item_table
from steelyard.engine.items import item_from
from steelyard.engine.plan import Plan
from steelyard.store import trials
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored

Positions = NDArray[np.int64]
Column = NDArray[np.float64]

_FORMAT = 2
_NO_LABEL = -1


class Labels(Struct, frozen=True, dict=True):
    """At most one label for each trial."""

    counts: dict[str, int]
    """A label's code is its place here."""
    packed: bytes

    @staticmethod
    def of(labelled: Iterable[tuple[int, str]], size: int) -> "Labels":
        members: dict[str, list[int]] = defaultdict(list)
        for trial, label in labelled:
            members[label].append(trial)
        names = sorted(members, key=lambda name: (-len(members[name]), name))
        codes = np.full(size, _NO_LABEL, np.int32)
        for code, name in enumerate(names):
            codes[members[name]] = code
        return Labels({name: len(members[name]) for name in names}, codes.tobytes())

    def trials_with(self, label: str) -> Positions:
        code = self.names.index(label) if label in self.counts else len(self.counts)
        return np.flatnonzero(self._codes == code)

    def among(self, numbers: range) -> list[str | None]:
        codes = self._codes[numbers.start : numbers.stop].tolist()
        return [None if code == _NO_LABEL else self.names[code] for code in codes]

    @cached_property
    def names(self) -> list[str]:
        return list(self.counts)

    @cached_property
    def _codes(self) -> NDArray[np.int32]:
        return np.frombuffer(self.packed, np.int32)


class Index(Struct, frozen=True, kw_only=True, dict=True):
    packed_starts: bytes
    packed_offsets: bytes = b""
    packed_figures: dict[str, bytes]
    packed_tags: dict[str, bytes]
    outcomes: Labels
    failures: Labels
    """The kinds of the candidate's."""

    @cached_property
    def starts(self) -> Positions:
        """Each item's first trial, and then the number of trials."""
        return np.frombuffer(self.packed_starts, np.int64)

    @cached_property
    def offsets(self) -> Positions:
        """Where each item's line starts in the dataset, and then where another would."""
        return np.frombuffer(self.packed_offsets, np.int64)

    @cached_property
    def figures(self) -> dict[str, Column]:
        """NaN for an item that lacks one. An unfinished evaluation has none."""
        return {name: np.frombuffer(each) for name, each in self.packed_figures.items()}

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def trials_of(self, position: int) -> range:
        return range(*self.starts[position : position + 2].tolist())

    def positions_of(self, numbers: Positions | Sequence[int]) -> Positions:
        if self.starts[-1] == self.size:
            return np.asarray(numbers, np.int64)
        return self.starts.searchsorted(numbers, "right") - 1

    def tagged(self, tag: str) -> Positions:
        return np.frombuffer(self.packed_tags.get(tag, b""), np.int64)

    @cached_property
    def tags(self) -> list[str]:
        """The most common first."""
        return list(self.packed_tags)

    def means_of(self, tag: str) -> dict[str, float | None]:
        """Of each figure, over the items with the tag that have it."""
        if tag not in self._means:
            columns = {name: column[self.tagged(tag)] for name, column in self.figures.items()}
            known = {name: each[~np.isnan(each)] for name, each in columns.items()}
            self._means[tag] = {n: float(e.mean()) if len(e) else None for n, e in known.items()}
        return self._means[tag]

    @cached_property
    def _means(self) -> dict[str, dict[str, float | None]]:
        return {}


def index_of(database: Database, stored: Stored, plan: Plan) -> Index:
    """That of a complete evaluation is made once."""
    if not stored.item_table:
        return _built(database, stored, plan)
    key = digest_json("index", _FORMAT, stored.evaluation.id)
    content = database.home.cache.get_or_compute(
        key, lambda: packed(_built(database, stored, plan)), lambda _: True
    )
    return unpacked(content, Index)


def index_from(
    table: ItemTable,
    counts: Sequence[int],
    outcomes: Iterable[tuple[int, str]] = (),
    failures: Iterable[tuple[int, str]] = (),
    offsets: bytes = b"",
) -> Index:
    starts = np.cumsum([0, *counts], dtype=np.int64)
    columns: Mapping[str, Sequence[float | None]] = {**table.figures, **table.partial}
    tags = sorted(table.tags, key=lambda tag: (-len(table.tags[tag]), tag))
    return Index(
        packed_starts=starts.tobytes(),
        packed_offsets=offsets,
        packed_figures={n: np.array(each, np.float64).tobytes() for n, each in columns.items()},
        packed_tags={tag: np.array(table.tags[tag], np.int64).tobytes() for tag in tags},
        outcomes=Labels.of(outcomes, int(starts[-1])),
        failures=Labels.of(failures, int(starts[-1])),
    )


def _built(database: Database, stored: Stored, plan: Plan) -> Index:
    offsets = [0]
    table = item_table(database.home, stored) if stored.item_table else ItemTable([], {}, {})
    with database.home.artifacts.open(plan.benchmark.dataset.digest) as lines:
        for position, line in enumerate(lines):
            offsets.append(offsets[-1] + len(line))
            # Parsing is the slow part, and a line that ends so has no tags.
            if not stored.item_table and not line.rstrip().endswith(b",[]]"):
                for tag in item_from(line).tags:
                    table.tags.setdefault(tag, []).append(position)
    with database.reading() as connection:
        errors = trials.candidate_errors(connection, stored.key)
        kinds = [(trial, from_json(error)["kind"]) for trial, error in errors]
        outcomes = trials.outcomes(connection, stored.key)
        line_starts = np.array(offsets, np.int64).tobytes()
        return index_from(table, plan.counts, outcomes, kinds, line_starts)
