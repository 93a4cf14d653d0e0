"""The rows of a CSV file, as a spreadsheet saves it."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from budgets.tiers.telemetry.rows import NEEDED, BadRow, MakeRow, Row, column_named, make_row, missing_columns
from egbe_site.formats.limits import MAX_ANSWER_BYTES

_SEPARATORS = ",;\t|"
_MAX_HEADER_LINE = 50

# An ignored column may hold a whole prompt.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ANSWER_BYTES))


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    headings: list[str]

    @property
    def columns(self) -> set[str]:
        return {column for heading in self.headings if (column := column_named(heading))}

    @property
    def group_marks(self) -> str:
        """Semicolons come from places where the comma marks decimals. Elsewhere it can only group digits."""
        return "" if self.separator == ";" else ","


def find_header(text: TextIO, lacking: Callable[[Collection[str]], list[str]] = missing_columns) -> Header:
    """The line and separator that give the most known columns. Titles and a "sep=" line give none."""
    lines = islice(iter(lambda: text.readline(MAX_ANSWER_BYTES), ""), _MAX_HEADER_LINE)
    guesses = (
        Header(number, separator, _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
    )
    header = max(guesses, key=lambda guess: len(guess.columns), default=None)
    if header is None or not header.columns:
        raise BadRow("", f"No header row was found. {NEEDED}")
    if missing := lacking(header.columns):
        raise BadRow(f"line {header.line}", f"The header has no column {', no '.join(missing)}. {NEEDED}")
    return header


def csv_rows(text: TextIO, header: Header, make: MakeRow = make_row) -> Iterator[Row]:
    for line, cells in _records(text, header.separator):
        if not cells or cells == header.headings:  # Files that were joined repeat their header.
            continue
        row = make(f"line {line}", zip(header.headings, cells, strict=False))
        # Above the header stand titles, and also calls where a sheet was sorted with its header in it.
        if line < header.line and not _looks_like_a_call(row):
            continue
        if len(cells) > len(header.headings):
            mend = f'Put quotes around a value that holds "{header.separator}".'
            raise BadRow(row.place, f"The row has {len(cells)} cells, and the header {len(header.headings)}. {mend}")
        yield row


def _looks_like_a_call(row: Row) -> bool:
    return len(row.cells) > 2 and any(character.isdigit() for character in str(row.cells.get("at", "")))


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, or one stray quote would swallow the rows after it. Strict reading allows no space after a closing quote.
    padding = re.compile(rf'" +(?=[{separator}\r\n]|$)')
    unpadded = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, _trimmed(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadRow(f"line {line}", f"The row is not valid CSV: {error}. Check its quotes.") from None


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
