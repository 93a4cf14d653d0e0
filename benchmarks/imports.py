"""An import of 100,000 results, beside parsing the file and copying its rows into the same tables."""

import json
import resource
import time
from io import BytesIO
from pathlib import Path
from statistics import median

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from rest_framework.test import APIClient

from benchmarks.measuring import BadRun
from benchmarks.results import Result
from benchmarks.site import new_engineer
from egbe_site.bulk import insert_rows
from gates.importers import read_results
from gates.runs import models
from gates.suites.models import Case, Suite

ROWS = 100_000
MOST_TIMES = 3
MOST_MEGABYTES = 500


def run(folder: Path, runs: int) -> Result:
    _, key = new_engineer()
    api = APIClient(headers={"Authorization": f"Bearer {key}"})
    content = "".join(f"{json.dumps(_row(number))}\n" for number in range(ROWS)).encode()
    imports, floors = [], []
    for number in range(runs):
        form = {"file": SimpleUploadedFile("results.jsonl", content), "project": f"project-{number}"}
        began = time.perf_counter()
        answer = api.post("/api/imports", form, format="multipart")
        imports.append(time.perf_counter() - began)
        imported = models.Run.objects.get(pk=answer.json()["id"])
        if imported.is_active or imported.results.count() != ROWS:
            raise BadRun("the import had not stored every row when it answered")
        floors.append(_parse_and_copy(content, imported))

    took, floor = median(imports), median(floors)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    result = Result(f"An import of {ROWS:,} results", ("Import", "Parse and COPY", "Target", "Peak memory"))
    memory = result.target(f"{megabytes:.0f} MB, under {MOST_MEGABYTES} MB", met=megabytes < MOST_MEGABYTES)
    result.rows.append((f"{took:.2f} s", f"{floor:.2f} s", result.at_most(took / floor, MOST_TIMES), memory))
    return result


def _row(number: int) -> dict[str, str]:
    verdict = {"status": "passed"} if number % 20 else {"status": "failed", "reason": "The reply was curt."}
    return {"id": f"case-{number}", "input": f"Question {number}", "output": "An answer.", **verdict}


def _parse_and_copy(content: bytes, like: models.Run) -> float:
    suite = Suite.objects.create(gate=like.gate, name="copied", size=0)
    copy = models.Run.objects.create(project=like.project, gate=like.gate, candidate="copied")
    first = -ROWS * copy.pk  # Out of the sequence's way.
    began = time.perf_counter()
    rows = list(enumerate(read_results("results.jsonl", BytesIO(content)).rows, first))
    with transaction.atomic():
        fields = ["id", "suite", "name", "written", "subject", "terms", "fingerprint"]
        insert_rows(Case, fields, ((pk, suite.pk, row.id, "null", row.id, "", row.id) for pk, row in rows))
        results = ((copy.pk, pk, row.status, json.dumps(row.reasons), json.dumps(row.detail)) for pk, row in rows)
        insert_rows(models.Result, ["run", "case", "status", "reasons", "report"], results)
    return time.perf_counter() - began
