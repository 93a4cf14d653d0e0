"""Inserts many rows at the database's own pace. `bulk_create` spends most of its time on model instances and SQL."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import Model


def insert_rows(model: type[Model], fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """No default is filled in, and each value is as the database takes it: an id for a relation, text for JSON."""
    columns = {field.name: str(field.column) for field in model._meta.concrete_fields}
    insert_into(model._meta.db_table, [columns[name] for name in fields], rows)


def insert_into(table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    quote = connection.ops.quote_name
    target = f"{quote(table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            statement = f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})"
            cursor.executemany(statement, rows)  # type: ignore[arg-type]  # sqlite3 takes any iterable.
