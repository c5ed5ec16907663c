"""`steelyard compare` and `steelyard rank`: is the difference real?"""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from steelyard.cli.output import JsonFlag, show
from steelyard.cli.place import placed
from steelyard.core.wording import listed, printable

EVALUATION = "An evaluation's id or the start of it, CANDIDATE@VERSION, or an exported file."
CostOption = Annotated[
    list[str] | None,
    Option(
        help="Also compare on wall_s, cpu_s, peak_memory_bytes, input_tokens, output_tokens "
        "or cost_usd."
    ),
]
GateFlag = Annotated[
    bool, Option("--fail-on-regression", help="Exit 1 if a metric is worse or missing.")
]
MarginOption = Annotated[
    float | None, Option(help="The largest difference in a metric that counts as none.")
]


@placed
def compare(
    old: Annotated[str, Argument(help=EVALUATION)],
    new: Annotated[str, Argument(help=EVALUATION)],
    fail_on_regression: GateFlag = False,
    cost: CostOption = None,
    margin: MarginOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say whether NEW is really better or worse than OLD, item by item."""
    from steelyard import api
    from steelyard.report.comparisons import comparison_report

    comparison = api.compare(old, new, costs=costs_in(cost), margin=margin)
    show(comparison_report(comparison), as_json=as_json)
    if fail_on_regression:
        fail_for(comparison.regressions)


def costs_in(given: list[str] | None) -> list[str]:
    return [name.strip() for names in given or () for name in names.split(",")]


def fail_for(regressions: list[str]) -> None:
    if regressions:
        print(printable(f"Regression in {listed(regressions)}."), file=sys.stderr)
        raise typer.Exit(1)


@placed
def rank(
    benchmark: Annotated[str, Argument(help="NAME@VERSION, or NAME for its highest version.")],
    metric: Annotated[str | None, Option(help="By default, the first that it declares.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Order a benchmark's candidates, and show which cannot be told apart."""
    from steelyard import api
    from steelyard.report.comparisons import ranking_report

    show(ranking_report(api.rank(benchmark, metric=metric)), as_json=as_json)
