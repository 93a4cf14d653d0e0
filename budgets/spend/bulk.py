"""Inserts calls several times faster than `bulk_create`, which makes a model and a compiled value of every cell."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import connection

from budgets.spend.models import Call


class CallRow(NamedTuple):
    """The columns of `Call`."""

    project_id: int
    retention_policy_ref: str
    logged_at: datetime
    call_id: str
    at: datetime
    candidate: str
    world: str
    agent: str
    game_day: str
    tier: str
    cause: str
    model_ref: str
    model_class: str
    input_tokens: int | None
    output_tokens: int | None
    tokens: int
    is_estimated: bool
    micro_usd: int | None
    policy_ref: str
    decision: str
    missing: str
    is_flagged: bool
    input_context: str
    output: str
    safety_notes: str
    is_cleared: bool = False


def insert_calls(rows: Sequence[CallRow]) -> None:
    table = f"{Call._meta.db_table} ({', '.join(map(connection.ops.quote_name, CallRow._fields))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            adapt = connection.ops.adapt_datetimefield_value
            cursor.executemany(
                f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(CallRow._fields))})",
                [[adapt(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows],
            )
