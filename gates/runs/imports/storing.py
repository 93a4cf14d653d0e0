"""Stores a file's rows as results, a batch at a time, so that whoever takes the shard over goes on from there."""

import json
from collections.abc import Sequence
from functools import partial

from django.db.models import Max

from egbe_site.bulk import insert_rows
from gates.engine.fingerprints import digest
from gates.engine.reports import Status
from gates.importers import ResultsFile, Row
from gates.runs.imports.planning import read_stored
from gates.runs.leases import Lease
from gates.runs.models import Import, Result, Run
from gates.suites.models import Case, Suite

ROWS_PER_BATCH = 10_000


def store_import(lease: Lease, results: ResultsFile | None = None) -> None:
    """`results` spares reading the file again."""
    run = lease.shard.run
    if (imported := Import.objects.filter(run=run).first()) is None:
        return
    if results is None:
        results = lease.hold_during(partial(read_stored, run.gate, imported.name, imported.file))
    while True:
        with lease.writing() as run:
            batch = results.rows[run.done : run.done + ROWS_PER_BATCH]
            if not (batch and run.is_active):
                return
            _store(run, batch)
            if run.done == run.total:
                run.report = run.gate.definition.summarize(run.suites[0], imported.unfinished, imported.name)
            run.save(update_fields=["report"])


def _store(run: Run, rows: Sequence[Row]) -> None:
    case_ids = _case_ids(run, [row.id for row in rows])
    insert_rows(
        Result,
        ["run", "case", "status", "reasons", "report"],
        (
            (
                run.pk,
                case_ids[row.id],
                row.status,
                json.dumps(row.reasons) if row.reasons else "[]",
                json.dumps(row.detail) if row.detail else None,
            )
            for row in rows
        ),
    )
    [suite] = run.suites
    for row in rows:
        suite.tally(Status(row.status))


def _case_ids(run: Run, names: Sequence[str]) -> dict[str, int]:
    # Locked, or two files with the same new id would both add it.
    suite = Suite.objects.select_for_update(no_key=True).get(gate=run.gate)
    known = dict(suite.cases.filter(name__in=names).order_by().values_list("name", "pk"))
    if new := [name for name in names if name not in known]:
        newest = Case.objects.aggregate(pk=Max("pk", default=0))["pk"]
        insert_rows(
            Case,
            ["suite", "name", "written", "subject", "terms", "fingerprint"],
            ((suite.pk, name, "null", identity := digest(f"{suite.name}/{name}"), "", identity) for name in new),
        )
        known.update(suite.cases.filter(pk__gt=newest).order_by().values_list("name", "pk"))
    return known
