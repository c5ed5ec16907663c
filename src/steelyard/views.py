"""Which suite shows a benchmark's evaluations."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from steelyard.engine.plan import StoredBenchmark

if TYPE_CHECKING:
    from steelyard.report.pages.suite_view import SuiteView

_VIEWS = {
    "code.benchmark": "code.view:CodeView",
    "code.efficiency.benchmark": "code.efficiency.view:EfficiencyView",
    "programs.timing": "programs.view:ProgramsView",
    "pairs.static.benchmark": "pairs.static.view:StaticView",
    "pairs.equivalence.benchmark": "pairs.equivalence.view:CheckView",
    "pairs.tasks.benchmark": "pairs.tasks.view:TasksView",
    "pairs.questions.benchmark": "pairs.questions.view:QuestionsView",
}
"""By the module of the evaluator."""
_GATED = ("programs.timing",)
_SUITES = "steelyard.suites."


def has_own_gate(benchmark: StoredBenchmark) -> bool:
    """Whether its view finds `changes`. A view is slow to import, so this does not ask it."""
    return _suite_of(benchmark) in _GATED


def view_of(benchmark: StoredBenchmark) -> "SuiteView":
    return _view(_suite_of(benchmark))


def _suite_of(benchmark: StoredBenchmark) -> str | None:
    evaluator = benchmark.evaluator
    return evaluator.module.removeprefix(_SUITES) if evaluator.is_built_in else None


@cache
def _view(suite: str | None) -> "SuiteView":
    from steelyard.report.pages.suite_view import SuiteView

    view = SuiteView()
    if suite in _VIEWS:
        module, name = _VIEWS[suite].split(":")
        view = getattr(import_module(_SUITES + module), name)()
    elif suite:
        view.title = "Curation"
    return view
