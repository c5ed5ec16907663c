"""`steelyard pairs`: studies of two languages."""

import typer

from steelyard.cli.pairs_check import check
from steelyard.cli.pairs_coverage import coverage
from steelyard.cli.pairs_questions import questions
from steelyard.cli.pairs_run import run
from steelyard.cli.pairs_tasks import tasks

app = typer.Typer(help="Study two languages, on paired programs and tasks.", no_args_is_help=True)
app.command()(run)
app.command()(questions)
app.command()(check)
app.command()(coverage)
app.command()(tasks)
