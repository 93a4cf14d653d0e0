"""Where a command's output goes, and how users' text stays text on a terminal."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from egbe_site.formats.storable import storable, storable_text
from gates.cli.exits import UsageError

STDOUT = "-"

BundleDirectory = Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder that holds egbe.toml.")]
JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the result as JSON; - is stdout.")
]

# Control characters move the cursor or recolour the screen, and bidirectional overrides reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return storable_text(_CONTROLS.sub(lambda found: ascii(found.group())[1:-1], text))


def say(text: str = "", *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def write(destination: str, text: str) -> None:
    if destination == STDOUT:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {destination}: {error.strerror}. Name another file.") from None


def write_json(destination: str, value: Any) -> None:
    write(destination, json.dumps(storable(value), ensure_ascii=False) + "\n")
