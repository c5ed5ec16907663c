"""The Python interface."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from steelyard.core.benchmark import Benchmark
from steelyard.core.evaluation import Evaluation
from steelyard.store.home import Home

if TYPE_CHECKING:
    from steelyard.suites.code.evaluate import CodeEvaluation, CodeRequest


def evaluate(
    benchmark: Benchmark,
    candidate: Callable[..., Any],
    *,
    repeats: int = 1,
    workers: int | None = None,
) -> Evaluation:
    """Publish the benchmark and the candidate, run every item, and reduce the scores.

    A candidate's failure is scored. Any other raises `IncompleteError`.
    """
    from steelyard.engine import evaluating
    from steelyard.store.database import Database

    options = evaluating.RunOptions(repeats=repeats, workers=workers)
    with Database(Home()) as database:
        return evaluating.evaluate(database, benchmark, candidate, options).stored.evaluation


def evaluate_code(
    request: "CodeRequest", show_progress: Callable[[int, int], None]
) -> "CodeEvaluation":
    from steelyard.suites.code.evaluate import evaluate_samples

    return evaluate_samples(request, Home(), show_progress)
