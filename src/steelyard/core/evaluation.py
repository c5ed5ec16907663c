"""Evaluations, and the record of each of their trials."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from steelyard.core.stages import Summary
from steelyard.core.versions import Version

State = Literal["running", "complete", "incomplete", "cancelled"]

USAGE = ("input_tokens", "output_tokens", "cost_usd")
COSTS = ("wall_s", "cpu_s", "peak_memory_bytes", *USAGE)
"""The fields of an `Answer` that say what it cost."""


class Runtime(Struct, frozen=True, kw_only=True):
    """What the candidate cost. Times are for one trial; memory is that of its worker."""

    wall_s: dict[str, float]
    """The `mean`, `p50`, `p90`, `p99` and `max`."""
    cpu_s: dict[str, float]
    trials_per_s: float
    """Of the whole run: all workers, with their set-up and the evaluator."""
    peak_memory_bytes: int | None
    usage: dict[str, int | float] = {}
    """A model's `input_tokens`, `output_tokens` and `cost_usd`, over all trials."""


class Evaluation(Struct, frozen=True, kw_only=True):
    """One candidate on one benchmark. Only a complete evaluation has a summary."""

    id: str
    benchmark: Version
    dataset: Version
    candidate: Version
    state: State
    trials: int
    created: str
    summary: Summary | None = None
    runtime: Runtime | None = None
    """None if the answers were recorded elsewhere."""
    error: str | None = None
    provenance: Mapping[str, Any] = {}
    waiting: str | None = None
    """What a running one cannot go on without, such as a worker in some pool."""

    def __repr__(self) -> str:
        result = self.summary.metrics if self.summary else self.state
        return f"Evaluation {self.id}: {self.candidate} on {self.benchmark}: {result}"


class Answer(Struct, frozen=True, array_like=True):
    """What a candidate made of one trial. Text fields hold JSON; one of the first two is set."""

    value: str | None
    error: str | None = None
    artifacts: str | None = None
    wall_s: float | None = None
    cpu_s: float | None = None
    peak_memory_bytes: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    worker: str | None = None
    """The name of a cluster's."""


class Score(Struct, frozen=True, array_like=True):
    """What the evaluator made of one answer. Text fields but `outcome` hold JSON."""

    outcome: str
    metrics: str
    evidence: str
    artifacts: str | None = None
    wall_s: float | None = None
    """None if the score was reused."""
    worker: str | None = None
