"""`steelyard pairs`: studies of two languages."""

import typer

from steelyard.cli.pairs_questions import questions

app = typer.Typer(help="Study two languages, on paired programs and tasks.", no_args_is_help=True)
app.command()(questions)
