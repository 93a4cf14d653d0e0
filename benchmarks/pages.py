"""Every page that grows with history: on the demo, then with 1,000,000 results and 1,000 releases."""

import io
import time
from copy import copy
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Model
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from benchmarks.measuring import BadRun
from benchmarks.results import Result
from budgets.results.models import Hold
from egbe_site.organizations.models import User
from gates.releases.models import Release
from gates.runs import models

RESULTS, RELEASES = 1_000_000, 1_000
MOST_TIMES = 2
REQUESTS_IN_A_RUN = 5
_PLAIN_PAGES = ("overview", "releases", "runs", "suites", "cost", "calls", "billing", "audit-log")

RowT = TypeVar("RowT", bound=Model)


def run(folder: Path, runs: int) -> Result:
    call_command("seed_demo", stdout=io.StringIO())
    browser = Client()
    browser.force_login(User.objects.get(email__startswith="admin@"))
    small = {name: _cost(browser, path, runs) for name, path in _pages().items()}
    _grow()
    result = Result(
        f"Pages, on the demo and at {models.Result.objects.count():,} results and {Release.objects.count():,} releases",
        ("Page", "Demo", "Large", "Queries", "Target"),
    )
    for name, path in _pages().items():
        (before, few), (after, many) = small[name], _cost(browser, path, runs)
        queries = result.target(f"{few}, then {many}", met=many <= few)
        times = (f"{seconds * 1000:.0f} ms" for seconds in (before, after))
        result.rows.append((name, *times, queries, result.at_most(after / before, MOST_TIMES)))
    return result


def _pages() -> dict[str, str]:
    failure = models.Result.objects.filter(status="failed", run__candidate=Release.objects.latest("pk").candidate)[0]
    release = Release.objects.latest("pk").get_absolute_url()
    return {name: reverse(name, args=["demo"]) for name in _PLAIN_PAGES} | {
        "release": release,
        "comparison": f"{release}comparison/",
        "run": failure.run.get_absolute_url(),
        "result": failure.get_absolute_url(),
        "suite": reverse("suite", args=["demo", failure.case.suite_id]),
    }


def _cost(browser: Client, path: str, runs: int) -> tuple[float, int]:
    times = []
    for _ in range(runs * REQUESTS_IN_A_RUN + 1):
        connection.queries_log.clear()
        with CaptureQueriesContext(connection) as queries:
            began = time.perf_counter()
            status = browser.get(path).status_code
            times.append(time.perf_counter() - began)
        if status != 200:
            raise BadRun(f"{path} answered {status}")
    return median(times[1:]), len(queries)


@transaction.atomic
def _grow() -> None:
    """Copies the newest release under new names, with its runs, holds and results, and with checks in between."""
    newest = Release.objects.latest("pk")
    originals = list(models.Run.objects.filter(candidate=newest.candidate).select_related("hold").order_by("pk"))
    candidates = -(-RESULTS // sum(run.done for run in originals))
    runs: list[tuple[int, models.Run]] = []  # Each copy, after the id of its original.
    releases: list[Release] = []
    for number in range(1, candidates + 1):
        candidate = f"copy-{number}"
        is_release = number * RELEASES // candidates > len(releases)
        name = f"7.{len(releases)}" if is_release else ""
        releases += [_copied(newest, name=name, candidate=candidate)] if is_release else []
        for run in originals:
            hold = _copied(run.hold) if run.hold else None
            runs.append((run.pk, _copied(run, candidate=candidate, release=name, hold=hold)))
    Hold.objects.bulk_create([run.hold for _, run in runs if run.hold], batch_size=1000)
    models.Run.objects.bulk_create([run for _, run in runs], batch_size=1000)
    Release.objects.bulk_create(releases)
    columns = "case_id, status, reasons, decision, report, counts"
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO runs_result (run_id, {columns}) SELECT copy, {columns} "
            "FROM unnest(%s::bigint[], %s::bigint[]) AS copies(original, copy) JOIN runs_result ON run_id = original "
            "ORDER BY copy, case_id",
            [[original for original, _ in runs], [run.pk for _, run in runs]],
        )
    transaction.on_commit(lambda: connection.cursor().execute("VACUUM ANALYZE"))


def _copied(row: RowT, **changes: Any) -> RowT:
    twin = copy(row)
    for name, value in {"pk": None, **changes}.items():
        setattr(twin, name, value)
    return twin
