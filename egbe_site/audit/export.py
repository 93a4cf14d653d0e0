"""The audit log as CSV, in constant memory."""

import io
import json
from collections.abc import Iterator
from typing import Any

from defusedcsv import csv  # Keeps a spreadsheet from running a cell as a formula.
from django.db.models import QuerySet

from egbe_site.audit.models import Fact

COLUMNS = ["at", "actor", "apiKey", "action", "subject", "before", "after", "reason"]
BATCH = 1000


def csv_chunks(facts: QuerySet[Fact]) -> Iterator[str]:
    """One short query for each chunk, so that a slow download keeps no cursor open."""
    yield "\N{BYTE ORDER MARK}" + _lines([COLUMNS])  # Without the mark, Excel does not read UTF-8.
    newest_first = facts.order_by("-id")
    batch = list(newest_first[:BATCH])
    while batch:
        yield _lines([_row(fact) for fact in batch])
        batch = list(newest_first.filter(id__lt=batch[-1].pk)[:BATCH])


def _row(fact: Fact) -> list[str]:
    at = fact.at.strftime("%Y-%m-%dT%H:%M:%SZ")
    return [at, fact.actor, fact.api_key, fact.action, fact.subject, _cell(fact.before), _cell(fact.after), fact.reason]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lines(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
