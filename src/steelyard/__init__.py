"""Steelyard: is it right, how fast is it, and is the difference real?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from steelyard.core.release import VERSION as __version__

if TYPE_CHECKING:
    from steelyard.api import (
        compare,
        evaluate,
        export,
        load_dataset,
        load_evaluation,
        rank,
        rescore,
        resume,
        write_report,
    )
    from steelyard.core.benchmark import Benchmark, Metric
    from steelyard.core.dataset import Dataset, Item
    from steelyard.core.errors import (
        IncompleteError,
        InputError,
        PlatformError,
        SteelyardError,
        UnsupportedError,
    )
    from steelyard.core.program import program
    from steelyard.core.stages import EvaluationInput, ItemResult, ReductionInput, Summary, outcomes
    from steelyard.report.notebook import Evaluation
    from steelyard.server.place import use
    from steelyard.suites.code.library import Judge
    from steelyard.suites.code.settings import Limits
    from steelyard.suites.code.verdict import Failure, Verdict

# Names load on first use: workers and fork servers import this package too, and must stay small.
_MODULES = {
    "api": "compare evaluate export load_dataset load_evaluation rank rescore resume write_report",
    "core.benchmark": "Benchmark Metric",
    "core.dataset": "Dataset Item",
    "core.errors": "IncompleteError InputError PlatformError SteelyardError UnsupportedError",
    "report.notebook": "Evaluation",
    "server.place": "use",
    "core.program": "program",
    "core.stages": "EvaluationInput ItemResult ReductionInput Summary outcomes",
    "suites.code.library": "Judge",
    "suites.code.settings": "Limits",
    "suites.code.verdict": "Failure Verdict",
}

__all__ = [
    "Benchmark",
    "Dataset",
    "Evaluation",
    "EvaluationInput",
    "Failure",
    "IncompleteError",
    "InputError",
    "Item",
    "ItemResult",
    "Judge",
    "Limits",
    "Metric",
    "PlatformError",
    "ReductionInput",
    "SteelyardError",
    "Summary",
    "UnsupportedError",
    "Verdict",
    "__version__",
    "compare",
    "evaluate",
    "export",
    "load_dataset",
    "load_evaluation",
    "outcomes",
    "program",
    "rank",
    "rescore",
    "resume",
    "use",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
