"""Which suite shows a benchmark's evaluations."""

from functools import cache
from importlib import import_module

from steelyard.engine.plan import StoredBenchmark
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
_SUITES = "steelyard.suites."


class _OtherView(SuiteView):
    title = "Curation"


def view_of(benchmark: StoredBenchmark) -> SuiteView:
    evaluator = benchmark.evaluator
    return _view(evaluator.module.removeprefix(_SUITES)) if evaluator.is_built_in else SuiteView()


@cache
def _view(evaluator: str) -> SuiteView:
    if evaluator not in _VIEWS:
        return _OtherView()
    module, name = _VIEWS[evaluator].split(":")
    view: SuiteView = getattr(import_module(_SUITES + module), name)()
    return view
