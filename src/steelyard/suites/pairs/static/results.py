"""What a static run finds. It is the JSON output, and so also a baseline."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from steelyard.core.errors import InputError
from steelyard.stats.intervals import Interval
from steelyard.store.documents import converted, read_document

SCHEMA = "steelyard-pairs/1"
OVERALL = "Overall"
COMPRESSED, MODEL_TOKENS, COMPILES = "CompressedSize", "ModelTokens", "Compiles"
EQUIVALENT = "equivalent"

Aggregate = Literal["geometric", "arithmetic"]
Scores = dict[str, tuple[float, float]]
"""By measure: the first language's, and the second's."""

_LOWER_IS_BETTER = ("TokenEconomics", COMPRESSED, MODEL_TOKENS)


class Problem(Struct, frozen=True):
    kind: Literal["unreadable", "unparsable", "uncompilable"]
    language: str
    file: str
    reason: str


class ProgramResult(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    category: str
    level: int | None
    features: list[str]
    verdict: str
    """Of `pairs check`, or `unchecked`."""
    scores: Scores
    ratios: dict[str, float]
    problems: list[Problem]


class Estimate(Struct, frozen=True, kw_only=True):
    ratio: Annotated[float, Meta(gt=0)]
    """Above 1, it favours the first language."""
    interval: Interval | None
    pairs: int
    t: float | None = None
    p: float | None = None
    p_holm: float | None = None
    cohens_d: float | None = None
    """Of the scores as they are, so it is negative where the first language's are lower."""
    means: tuple[float, float] | None = None


class Claim(Estimate, frozen=True, kw_only=True):
    """Over the equivalent pairs alone, and always geometric."""

    ahead: str | None
    """The name of a language, if the pairs show that one is."""


class Analysis(Struct, frozen=True, kw_only=True):
    overall: Estimate | None
    metrics: dict[str, Estimate]
    """The heuristics. Like `overall` and `even_handed`, they only describe the pairs."""
    even_handed: dict[str, Estimate]
    claims: dict[str, Claim]

    @property
    def estimates(self) -> dict[str, Estimate]:
        return self.metrics | ({OVERALL: self.overall} if self.overall else {}) | self.even_handed


class DeadDetector(Struct, frozen=True):
    language: str
    detector: str
    metrics: list[str]


class Results(Analysis, frozen=True, kw_only=True):
    schema: str
    evaluation: str
    date: str
    commit: str | None
    corpus: str
    languages: tuple[str, str]
    aggregate: Aggregate
    runs: int
    tokenizer: str | None
    rules: dict[str, str]
    """For each measure, a digest of how it is taken."""
    not_available: dict[str, str]
    """With the reason."""
    dead_detectors: list[DeadDetector]
    programs: list[ProgramResult]


def oriented(measure: str, scores: tuple[float, float]) -> tuple[float, float]:
    """The top and bottom of a ratio that favours the first language when above 1."""
    return (scores[1], scores[0]) if measure in _LOWER_IS_BETTER else scores


def ratio_of(measure: str, scores: tuple[float, float]) -> float:
    """Calor's rule, which makes a tie of a divisor of 0."""
    top, bottom = oriented(measure, scores)
    return top / bottom if bottom else 1.0


def has_ratio(scores: tuple[float, float] | None) -> bool:
    return scores is not None and min(scores) > 0


def read_results(path: Path) -> Results:
    document = read_document(path)
    if document.get("schema") != SCHEMA:
        raise InputError(f"{path} is no baseline. Write one with `pairs run --format json`.")
    return converted(path, document, Results)
