"""The rows of a JSON Lines file and of a JSON array, one at a time."""

import json
from collections.abc import Iterator
from typing import TextIO

from budgets.tiers.telemetry.rows import NEEDED, BadRow, Row, make_row

_CHUNK_LENGTH = 64 * 1024


def json_lines_rows(text: TextIO) -> Iterator[Row]:
    for number, line in enumerate(text, start=1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too long or too deeply nested"
            raise BadRow(f"line {number}", f"Not valid JSON: {cause}. Write one whole object a line.") from None
        yield _row(f"line {number}", value)


def json_array_rows(text: TextIO) -> Iterator[Row]:
    """The parser is fed a line at a time, so a row is named by the line on which it ends."""
    import ijson

    parsed = ijson.sendable_list()
    parser = ijson.items_coro(parsed, "item")
    line = next_line = 1
    rows = 0
    try:
        while chunk := text.readline(_CHUNK_LENGTH):
            line, next_line = next_line, next_line + chunk.endswith("\n")
            parser.send(chunk.encode())
            for value in parsed:
                rows += 1
                yield _row(f"line {line} (row {rows})", value)
            parsed.clear()
        parser.close()
    except (ijson.JSONError, ArithmeticError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BadRow(f"line {line}", f"Not valid JSON: {cause}. Write one array of objects.") from None


def _row(place: str, value: object) -> Row:
    if not isinstance(value, dict):
        raise BadRow(place, f"The row is not an object. {NEEDED}")
    return make_row(place, value.items())
