"""`steelyard pairs`: studies of two languages."""

import typer

app = typer.Typer(help="Study two languages, on paired programs and tasks.", no_args_is_help=True)
