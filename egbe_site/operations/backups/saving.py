import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from egbe_site.errors import Conflict
from egbe_site.operations.backups.archive import MANIFEST, Manifest, TableEntry, member_name
from egbe_site.operations.backups.tables import Table, tables_after
from egbe_site.operations.database import unknown_migrations


def back_up(path: Path) -> Manifest:
    """Write the database as it is at one moment, while the service goes on. The file appears whole or not at all."""
    if path.exists():
        raise Conflict(f"{path} exists, and a backup replaces nothing. Choose another name.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as drafts:
        draft = Path(drafts, "draft")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with _snapshot(), zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                manifest = _write(archive)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    return manifest


@contextmanager
def _snapshot() -> Iterator[None]:
    """A transaction that sees no later change, and holds up no writer."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    finally:
        connection.close()  # The next one is made from the settings again.


def _write(archive: zipfile.ZipFile) -> Manifest:
    migrations = sorted(MigrationRecorder(connection).applied_migrations())
    if not migrations:
        raise Conflict("This database has never been used, so there is nothing to back up. Check DATABASE_URL.")
    if unknown_migrations(migrations):
        raise Conflict("A newer version of Egbe Gates has used this database. Back it up with that version.")
    created_at = timezone.now()
    tables = {table.name: _write_table(archive, table) for table in tables_after(migrations)}
    manifest = Manifest(format=1, created_at=created_at, migrations=migrations, tables=tables)
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _write_table(archive: zipfile.ZipFile, table: Table) -> TableEntry:
    entry = TableEntry(columns=table.columns, rows=0)
    with archive.open(member_name(table.name), "w", force_zip64=True) as member:
        for line in table.read():
            member.write(line)
            entry.rows += 1
    return entry
