"""Reads a telemetry file: a summary, or one row a call as CSV, JSON Lines or a JSON array."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import BinaryIO, TextIO

from budgets.tiers.telemetry.cells import Counts
from budgets.tiers.telemetry.csv_rows import csv_rows, find_header
from budgets.tiers.telemetry.json_rows import json_array_rows, json_lines_rows
from budgets.tiers.telemetry.measurement import Measurement, measure
from budgets.tiers.telemetry.rows import BadRow, Row, read_calls
from budgets.tiers.telemetry.summary import read_summary
from budgets.tiers.telemetry.times import DayComesFirst, Times, ambiguous_date
from budgets.tiers.token_budgets import TokenBudgets
from egbe_site.formats.limits import MAX_ANSWER_BYTES
from egbe_site.formats.problems import InvalidInput, Problem

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


def read_telemetry(name: str, stream: BinaryIO, budgets: TokenBudgets) -> Measurement:
    """Raises InvalidInput unless the whole file can be read. The stream must be seekable."""
    with as_text(name, stream) as text:
        return _read(name, text, budgets)


@contextmanager
def as_text(name: str, stream: BinaryIO) -> Iterator[TextIO]:
    """Whatever stops the reading leaves this as InvalidInput."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    try:
        yield text
    except BadRow as error:
        raise InvalidInput([Problem(name, error.place, error.message)]) from None
    except UnicodeDecodeError:
        raise InvalidInput([Problem(name, "", 'The file is not UTF-8. Save it as UTF-8 ("CSV UTF-8").')]) from None
    finally:
        text.detach()  # The stream is the caller's to close.


def first_line_of(text: TextIO) -> str:
    lines = iter(lambda: text.readline(MAX_ANSWER_BYTES), "")
    first_line = next((line.strip() for line in lines if not line.isspace()), "")
    text.seek(0)
    if not first_line:
        raise BadRow("", "The file is empty. Export the telemetry again.")
    return first_line


def _read(name: str, text: TextIO, budgets: TokenBudgets) -> Measurement:
    suffix = PurePosixPath(name).suffix.lower()
    first_line = first_line_of(text)
    if suffix not in (".json", ".yaml", ".yml", *_JSON_LINES_SUFFIXES) and not first_line.startswith("{"):
        header = find_header(text)
        return _measure_rows(name, text, partial(csv_rows, header=header), budgets, group_marks=header.group_marks)
    if first_line.startswith("["):
        return _measure_rows(name, text, json_array_rows, budgets)
    if _is_json_lines(first_line, suffix):
        return _measure_rows(name, text, json_lines_rows, budgets)
    return read_summary(name, text.read().encode(), budgets)


def _is_json_lines(first_line: str, suffix: str) -> bool:
    try:
        value = json.loads(first_line)
    except (ValueError, RecursionError):
        return suffix in _JSON_LINES_SUFFIXES
    return not (isinstance(value, dict) and "tiers" in value)


def _measure_rows(
    name: str, text: TextIO, rows: Callable[[TextIO], Iterator[Row]], budgets: TokenBudgets, *, group_marks: str = ","
) -> Measurement:
    """Where no date settles whether day or month comes first, only what both readings agree on is known."""

    def reading(times: Times) -> Measurement:
        text.seek(0)
        return measure(budgets, read_calls(name, rows(text), Counts(known_group_marks=group_marks), times))

    times = Times(day_first=False)
    try:
        month_first = reading(times)
    except DayComesFirst:
        return reading(Times(day_first=True))
    if times.doubt is None:
        return month_first

    place, cell = times.doubt
    doubt = Problem(name, place, f"at {ambiguous_date(cell)}")
    undated = _undated(month_first, doubt)
    if undated != _undated(reading(Times(day_first=True)), doubt):
        raise InvalidInput([doubt])
    return undated


def _undated(measurement: Measurement, doubt: Problem) -> Measurement:
    peak = measurement.peak._replace(hour=None) if measurement.peak else None
    return replace(measurement, peak=peak, measured_at=None, why_undated=str(doubt))
