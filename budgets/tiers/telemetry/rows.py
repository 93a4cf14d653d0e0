"""Turns a row of telemetry, from whatever format, into a call."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from budgets.tiers.names import folded, quoted
from budgets.tiers.telemetry.cells import Counts, Unreadable, read_id
from budgets.tiers.telemetry.measurement import Call
from budgets.tiers.telemetry.times import Times
from egbe_site.formats.problems import InvalidInput, Problem

T = TypeVar("T")

REQUIRED = ("tier", "agentId", "at")
TOKENS = ("inputTokens", "outputTokens", "totalTokens")
OPTIONAL = ("callId", "worldId", "gameDay")
_COLUMNS = {folded(column): column for column in REQUIRED + TOKENS + OPTIONAL}
_MAX_PROBLEMS = 10

NEEDED = "A call needs tier, agentId, at, and inputTokens with outputTokens (or totalTokens)."


class Row(NamedTuple):
    """`cells` holds the known columns that have a value."""

    place: str
    cells: Mapping[str, object]


MakeRow: TypeAlias = Callable[[str, Iterable[tuple[str, object]]], Row]


class BadRow(Exception):
    """The file cannot be read past this place."""

    def __init__(self, place: str, message: str) -> None:
        self.place, self.message = place, message


@lru_cache(maxsize=1024)
def column_named(heading: str) -> str | None:
    return _COLUMNS.get(folded(heading))


def missing_columns(present: Collection[str]) -> list[str]:
    needed = REQUIRED if "totalTokens" in present else (*REQUIRED, "inputTokens", "outputTokens")
    return [column for column in needed if column not in present]


def make_row(place: str, values: Iterable[tuple[str, object]]) -> Row:
    cells: dict[str, object] = {}
    for heading, value in values:
        cell = value.replace("\0", "").strip() if isinstance(value, str) else value
        if (column := column_named(heading)) is None or cell in (None, ""):
            continue
        if isinstance(cell, dict | list):
            raise BadRow(place, f"{column} holds an object or a list. Write text or a number.")
        if column in cells and cells[column] != cell:
            raise BadRow(place, f"{column} is given twice, with different values. Keep one.")
        cells[column] = cell
    return Row(place, cells)


def read_calls(source: str, rows: Iterable[Row], counts: Counts, times: Times) -> Iterator[Call]:
    readers: dict[str, Callable[[object, str], Any]] = {"at": times.read, **dict.fromkeys(TOKENS, counts.read)}
    return read_each(source, rows, lambda row: _call(row, readers), counts)


def read_each(source: str, rows: Iterable[Row], read: Callable[[Row], T], counts: Counts) -> Iterator[T]:
    """No row is dropped: after the last one, this raises InvalidInput if any could not be read."""
    problems = []
    try:
        for row in rows:
            try:
                yield read(row)
            except Unreadable as error:
                problems.append(Problem(source, row.place, str(error)))
            if len(problems) == _MAX_PROBLEMS:
                raise BadRow("", f"Reading stopped after {_MAX_PROBLEMS} unreadable rows.")
    except BadRow as error:
        problems.append(Problem(source, error.place, error.message))
    for mark, (place, text) in counts.doubts.items():
        readings = f"{text.replace(mark, '')} or {text.partition(mark)[0]}"
        problems.append(Problem(source, place, f"{quoted(text)} could be {readings}. Save counts as plain digits."))
    if problems:
        raise InvalidInput(problems)


def _call(row: Row, readers: Mapping[str, Callable[[object, str], Any]]) -> Call:
    place, cells = row
    if missing := missing_columns(cells):
        raise Unreadable(f"The row has no {', no '.join(missing)}. {NEEDED}")
    values: dict[str, Any] = {}
    for column, cell in cells.items():
        try:
            values[column] = readers[column](cell, place) if column in readers else read_id(cell)
        except Unreadable as error:
            raise Unreadable(f"{column} {quoted(cell)} {error}") from None
    # A total may hold more than its two parts, such as reasoning tokens. The larger figure is the safe one.
    tokens = max(values.get("inputTokens", 0) + values.get("outputTokens", 0), values.get("totalTokens", 0))
    return Call(place, values["tier"], values["agentId"], values["at"], tokens, *map(values.get, OPTIONAL))
