"""The rows of a JSON Lines file and of a JSON array, one at a time."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from budgets.tiers.telemetry.rows import NEEDED, BadRow, MakeRow, Row, make_row

_CHUNK_LENGTH = 64 * 1024
_OPENINGS = ("start_map", "start_array")
_NOT_AN_OBJECT = f"The row is not an object. {NEEDED}"


def json_lines_rows(text: TextIO, make: MakeRow = make_row) -> Iterator[Row]:
    for number, line in enumerate(text, start=1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too long or too deeply nested"
            raise BadRow(f"line {number}", f"Not valid JSON: {cause}. Write one whole object a line.") from None
        if not isinstance(value, dict):
            raise BadRow(f"line {number}", _NOT_AN_OBJECT)
        yield make(f"line {number}", value.items())


def json_array_rows(text: TextIO) -> Iterator[Row]:
    """Only a row's own keys are kept, so whatever is nested in it, such as a prompt, is never built."""
    depth = rows = 0
    place = key = ""
    pairs: list[tuple[str, object]] = []
    for line, event, value in _events(text):
        if event in ("end_map", "end_array"):
            depth -= 1
            if depth == 1:
                yield make_row(place, pairs)
            continue
        if depth == 1:
            rows += 1
            place, pairs = f"line {line} (row {rows})", []
            if event != "start_map":
                raise BadRow(place, _NOT_AN_OBJECT)
        elif depth == 2 and event == "map_key":
            key = value
        elif depth == 2:
            pairs.append((key, [] if event in _OPENINGS else value))
        depth += event in _OPENINGS


def _events(text: TextIO) -> Iterator[tuple[int, str, Any]]:
    """The parser is fed a line at a time, which is how each event and error knows its line."""
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    line = next_line = 1
    try:
        while chunk := text.readline(_CHUNK_LENGTH):
            line, next_line = next_line, next_line + chunk.endswith("\n")
            parser.send(chunk.encode())
            for event, value in events:
                yield line, event, value
            events.clear()
        parser.close()
    except SystemError:  # How ijson's C parser reports a number of more digits than Python reads.
        raise BadRow(f"line {line}", "A number is too long. Correct it.") from None
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BadRow(f"line {line}", f"Not valid JSON: {cause}. Write one array of objects.") from None
