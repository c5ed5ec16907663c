"""What an evaluator and a reducer are given, and what they return."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from steelyard.core.dataset import Item

FailureKind = Literal["exception", "timeout", "crash", "memory", "invalid_output"]


class CandidateError(Struct, frozen=True):
    kind: FailureKind
    message: str
    traceback: str = ""

    def __str__(self) -> str:
        return self.message


class CandidateResult(Struct, frozen=True, kw_only=True):
    """`value` is the candidate's output as JSON data, or None if it failed with `error`."""

    state: Literal["succeeded", "failed"]
    value: Any = None
    error: CandidateError | None = None
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    wall_s: float | None = None
    cpu_s: float | None = None


class Context(Struct, frozen=True, kw_only=True):
    protocol: Mapping[str, Any] = field(default_factory=dict)
    """The benchmark's settings for its scoring rule."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Options of this run that leave the scoring rule as it is."""


class EvaluationInput(Struct, frozen=True, kw_only=True):
    item: Item
    candidate: CandidateResult
    context: Context = field(default_factory=Context)
    repeat: int = 0


class ItemResult(Struct, frozen=True, kw_only=True):
    outcome: str = "answered"
    metrics: Mapping[str, float] = field(default_factory=dict)
    evidence: Any = field(default_factory=dict)


class Trial(Struct, frozen=True):
    result: ItemResult
    artifacts: Mapping[str, Path]


class Outcome(Struct, frozen=True):
    """One item. With several trials, `result.metrics` holds the item's figures over them all."""

    id: str
    result: ItemResult
    artifacts: Mapping[str, Path]
    tags: Sequence[str] = ()
    trials: Sequence[Trial] = ()


class ReductionInput(Struct, frozen=True, kw_only=True):
    items: Sequence[Outcome]
    context: Context = field(default_factory=Context)


class Summary(Struct, frozen=True, kw_only=True):
    metrics: Mapping[str, int | float]
    annotations: Mapping[str, Any] = field(default_factory=dict)
    evidence: Any = field(default_factory=dict)


def outcomes(request: ReductionInput) -> list[Outcome]:
    """Every item of the dataset, in its order, failed candidates included."""
    return list(request.items)
