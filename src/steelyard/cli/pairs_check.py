"""`steelyard pairs check`: run both sides of each pair on the same inputs."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Exit, Option

from steelyard.cli.code_options import SandboxChoice
from steelyard.cli.groups import with_options
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_options import ToolchainsOption, corpus_options
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError


@placed
@with_options(opening=corpus_options)
def check(
    *,
    opening: Callable[..., Any],
    filter: Annotated[str, Option("--filter", help="Only pairs with this in CATEGORY/NAME.")] = "",
    inputs: Annotated[int, Option(help="How many to generate for each function.")] = 200,
    seed: Annotated[int, Option(help="Of the generated inputs.")] = 0,
    timeout: Annotated[float, Option(help="Seconds for one call.")] = 2.0,
    toolchains: ToolchainsOption = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
    parallel: ParallelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run both sides of each pair on the same inputs. Exit 1 if any pair is different."""
    from msgspec.structs import replace

    from steelyard.suites.pairs.equivalence import CheckOptions, check_pairs
    from steelyard.suites.pairs.equivalence.report import check_report
    from steelyard.suites.pairs.equivalence.verdicts import Rule

    rule, corpus = Rule(inputs=inputs, seed=seed, limit_s=timeout), opening()
    chosen = [p for p in corpus.pairs if filter.lower() in f"{p.category}/{p.name}".lower()]
    if not chosen:
        raise InputError(f"No pair of {corpus.name} has {filter!r} in its name. Change --filter.")
    with progress_bar("Checking") as show_progress, open_venue() as venue:
        options = CheckOptions(
            rule=rule,
            toolchains=toolchains or (),
            sandbox="none" if sandbox is SandboxChoice.NONE else "on",
            workers=parallel,
            show_progress=show_progress,
        )
        checked = check_pairs(venue, replace(corpus, pairs=chosen), options)
    show(check_report(corpus, checked), as_json=as_json)
    if "different" in checked.verdicts.values():
        raise Exit(1)
