"""All that an evaluation needs in order to run, or to be resumed, as it is stored."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.benchmark import Metric
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.program import Needs
from steelyard.core.stages import Context


class SourceFile(Struct, frozen=True):
    digest: str
    origin: str
    """Where it was read. It stays the module's `__file__`, so that data beside it is found."""
    is_package: bool = False
    is_captured: bool = False
    """Whether it was put together from the definitions of a script or notebook."""


class StoredProgram(Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    module: str
    attribute: str
    needs: Needs
    files: dict[str, SourceFile] = {}
    """The user's modules, by name. Empty for a program from an installed package."""

    @property
    def is_built_in(self) -> bool:
        return not self.files and self.module.startswith("steelyard.suites.")


class StoredDataset(Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    """Of the artifact that holds the items, one to a line."""
    size: int


class StoredBenchmark(Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    dataset: StoredDataset
    evaluator: StoredProgram
    reducer: StoredProgram
    figures: StoredProgram | None
    protocol: dict[str, Any]
    metrics: list[Metric]


class Plan(Struct, frozen=True, kw_only=True, dict=True):
    benchmark: StoredBenchmark
    candidate: StoredProgram | None
    """None if the answers were recorded elsewhere, and are in the store from the start."""
    repeats: int | list[int]
    """Trials of every item, or of each."""
    settings: Mapping[str, Any] = {}
    refresh: bool = False
    """Reuse no score from an earlier evaluation."""
    scope: str | None = None
    """A pure evaluator's `Purity.scope` when the evaluation began."""
    folder: str = "."
    """Where it was started, which is where users' programs look for their files."""
    worker: str | None = None
    """On a cluster, the one that must run it all, as it holds the builds."""
    on_cluster: bool = False
    """Whether it began on a cluster's workers."""

    @property
    def context(self) -> Context:
        return Context(protocol=self.benchmark.protocol, settings=self.settings)

    @property
    def exclusive(self) -> bool:
        programs = filter(None, (self.candidate, self.benchmark.evaluator))
        return any(program.needs.exclusive for program in programs)

    @cached_property
    def _starts(self) -> Sequence[int]:
        if isinstance(self.repeats, int):
            return range(0, self.repeats * self.benchmark.dataset.size + 1, self.repeats)
        return [0, *accumulate(self.repeats)]

    @property
    def trials(self) -> int:
        return self._starts[-1]

    @property
    def counts(self) -> list[int]:
        """How many trials each item has."""
        repeats = self.repeats
        return [repeats] * self.benchmark.dataset.size if isinstance(repeats, int) else repeats

    def trials_of(self, position: int) -> range:
        """The numbers of the trials of the dataset's item at this position."""
        return range(self._starts[position], self._starts[position + 1])

    def position_of(self, trial: int) -> int:
        if isinstance(self.repeats, int):
            return trial // self.repeats
        return bisect_right(self._starts, trial) - 1

    def to_text(self) -> str:
        return to_json(self)

    @staticmethod
    def from_text(text: str | bytes) -> "Plan":
        return msgspec.convert(from_json(text if isinstance(text, str) else text.decode()), Plan)
