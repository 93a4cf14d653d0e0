"""`egbe schema`."""

import json
from typing import Annotated

import typer

from gates.cli.exits import UsageError


def schema(kind: Annotated[str, typer.Argument(help="A gate kind, such as behavior, safety or cost.")]) -> None:
    """Print the JSON Schema of a gate kind's file, for editors."""
    from egbe_site.formats.schema import suggestion
    from gates.engine.kinds import KINDS, gate_class

    if kind not in KINDS:
        raise UsageError(f'There is no gate kind "{kind}". {suggestion(kind, KINDS)}')
    if gate_class(kind).file_is_evidence:
        raise UsageError(f"A {kind} gate reads a file that another tool writes, so it has no schema.")
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    typer.echo(json.dumps(dialect | gate_class(kind).file_schema.model_json_schema(), indent=2))
