"""`steelyard pairs check`: run both sides of each pair on the same inputs."""

from typing import Annotated

from typer import Exit, Option

from steelyard.cli.code_options import Group
from steelyard.cli.groups import with_options
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_options import TimeoutOption, corpus_options, tool_options
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError


@placed
@with_options(opening=corpus_options, tools=tool_options)
def check(
    *,
    opening: Group,
    inputs: Annotated[int, Option(help="How many to generate for each function.")] = 200,
    seed: Annotated[int, Option(help="Of the generated inputs.")] = 0,
    timeout: TimeoutOption = 2.0,
    tools: Group,
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run both sides of each pair on the same inputs. Exit 1 if any pair is different."""
    from steelyard.engine.beginning import RunOptions
    from steelyard.suites.pairs.equivalence.checking import check_pairs
    from steelyard.suites.pairs.equivalence.report import check_report
    from steelyard.suites.pairs.equivalence.verdicts import Rule

    rule, corpus = Rule(inputs=inputs, seed=seed, limit_s=timeout), opening()
    with progress_bar("Checking") as show_progress, open_venue() as venue:
        options = RunOptions(workers=parallel, show_progress=show_progress)
        checked = check_pairs(venue, corpus, rule, tools(), options)
    show(check_report(corpus, checked), as_json=as_json)
    if "different" in checked.verdicts.values():
        raise Exit(1)
    if any(finding.unread for finding in checked.findings.values()):
        raise Exit(InputError.exit_status)
