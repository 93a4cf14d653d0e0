"""A backup is a ZIP file: `manifest.json`, and for each table a file with one JSON array a row."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

MANIFEST = "manifest.json"


class TableEntry(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: Literal[1]
    created_at: datetime
    migrations: list[tuple[str, str]]  # They are the schema: a restore builds the tables from them.
    tables: dict[str, TableEntry]

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


def member_name(table: str) -> str:
    return f"tables/{table}.jsonl"
