"""Makes the database itself refuse to change the audit log.

They are installed after every `migrate`, not by a migration: SQLite drops a table's triggers when it rebuilds it.
"""

from typing import Any

from django.db import connections, transaction

REFUSAL = "The audit log is append-only."

STATEMENTS = {
    "sqlite": [
        f"""CREATE TRIGGER IF NOT EXISTS audit_fact_no_{name} BEFORE {event}
            BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"""
        for name, event in {
            "update": "UPDATE ON audit_fact",
            "delete": "DELETE ON audit_fact",
            # INSERT OR REPLACE deletes the old row without firing the trigger above.
            "replace": "INSERT ON audit_fact WHEN EXISTS (SELECT 1 FROM audit_fact WHERE id = NEW.id)",
        }.items()
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION audit_fact_refuse() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$""",
        """CREATE OR REPLACE TRIGGER audit_fact_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_fact
           FOR EACH STATEMENT EXECUTE FUNCTION audit_fact_refuse()""",
    ],
}


def install_triggers(*, using: str, **_: Any) -> None:
    connection = connections[using]
    if "audit_fact" not in connection.introspection.table_names():
        return  # Only some other app was migrated.
    with transaction.atomic(using), connection.cursor() as cursor:
        for statement in STATEMENTS[connection.vendor]:
            cursor.execute(statement)
