"""`steelyard pairs questions`: how well models understand each side of paired programs."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, progress_bar, show
from steelyard.cli.pairs_models import panel_options
from steelyard.cli.pairs_options import corpus_options
from steelyard.cli.place import open_venue, placed


@placed
@with_options(corpus=corpus_options, panel=panel_options)
def questions(
    *,
    corpus: Callable[[], Any],
    panel: Callable[[], Any],
    verbose: Annotated[bool, Option("--verbose", help="List every question's answers.")] = False,
    estimate: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Ask models the same questions about each side of every pair, and grade their answers."""
    from steelyard.engine.beginning import RunOptions
    from steelyard.store.home import Home
    from steelyard.suites.pairs import asking
    from steelyard.suites.pairs.questions.report import questions_report
    from steelyard.suites.pairs.questions.study import pairs_to_ask, studied, survey_of

    if estimate:
        survey = survey_of(pairs_to_ask(corpus()))
        return show(asking.estimate(panel(), survey, Home()), as_json=as_json)
    with progress_bar("Asking") as show_progress:
        # Marking is far quicker than any model, so more workers would only take time to start.
        options = RunOptions(workers=1, show_progress=show_progress)
        with open_venue() as venue, studied(corpus(), panel(), venue, options) as study:
            report = questions_report(study, every_answer=verbose)
    return show(report, as_json=as_json)
