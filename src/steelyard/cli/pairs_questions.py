"""`steelyard pairs questions`: how well models understand each side of paired programs."""

from typing import Annotated

from typer import Option

from steelyard.cli.code_options import Group
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, progress_bar, show
from steelyard.cli.pairs_models import panel_options
from steelyard.cli.pairs_options import CheckFlag, corpus_options, tool_options
from steelyard.cli.pairs_output import OutputOption, usable_output, write_output
from steelyard.cli.place import open_venue, placed


@placed
@with_options(opening=corpus_options, models=panel_options, tools=tool_options)
def questions(
    *,
    opening: Group,
    models: Group,
    estimate: EstimateFlag = False,
    check: CheckFlag = False,
    tools: Group,
    verbose: Annotated[bool, Option("--verbose", help="List every question's answers.")] = False,
    output: OutputOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Ask models the same questions about each side of every pair, and grade their answers."""
    from steelyard.engine.beginning import RunOptions
    from steelyard.store.home import Home
    from steelyard.suites.pairs import asking
    from steelyard.suites.pairs.equivalence.checking import verdicts_of
    from steelyard.suites.pairs.questions.report import questions_report
    from steelyard.suites.pairs.questions.study import studied, survey_of, with_questions

    output = usable_output(output, (corpus := opening()).files)
    corpus, panel = with_questions(corpus), models()
    if estimate:
        return show(asking.estimate(panel, survey_of(corpus.pairs), Home()), as_json=as_json)
    with progress_bar("Asking") as show_progress, open_venue() as venue:
        options = RunOptions(show_progress=show_progress)
        verdicts = verdicts_of(venue, corpus, tools(), options if check else None)
        with studied(corpus, verdicts, panel, venue, options) as study:
            report = questions_report(study, every_answer=verbose)
            if output:
                write_output(output, report)
    return show(report, as_json=as_json)
