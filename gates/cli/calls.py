"""`egbe calls`."""

import typer

app = typer.Typer(help="The cognition-call log.", no_args_is_help=True)
