"""How a results gate stands: its newest file counts, and an id that failed in an earlier one stays failed."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from gates.engine.reports import GateReport, Status, SuiteReport
from gates.runs.models import Import, Result, Run, RunStatus
from gates.suites.models import Gate


class Row(NamedTuple):
    case: str
    status: str
    result_id: int
    run_id: int


class ImportedStanding(NamedTuple):
    report: GateReport
    failures: list[Row]  # Errors too.
    flaky: list[Row]


def imported_standing(gate: Gate, runs: Collection[Run]) -> ImportedStanding | None:
    """None until a file has been read as this gate reads it."""
    imports = [run for run in runs if run.is_import and _counts_for(run, gate)]
    own = [run for run in imports if run.gate.name == gate.name]
    if not own or own[-1].gate.definition.options.scorer != gate.definition.options.scorer:
        return None
    newest = own[-1]
    if not newest.suites:
        return ImportedStanding(newest.report or GateReport(gate.name, gate.kind), [], [])

    suite = replace(newest.suites[0], minimum_pass_rate=gate.definition.options.minimum_pass_rate)
    problems = _problems(gate, newest, replace(suite))
    failed = {row.case: row for row in _rows(imports, Status.FAILED)}
    errors = [row for row in _rows([newest], Status.ERROR) if row.case not in failed]
    flaky = []
    if len(imports) > 1 and failed:
        _carry_failures(suite, newest, failed)
        passed = {row.case for row in _rows(imports, Status.PASSED) if row.case in failed}
        flaky = [row for row in failed.values() if row.case in passed]
    report = GateReport(gate.name, gate.kind, problems, suites=[suite])
    return ImportedStanding(report, [*sorted(failed.values(), key=lambda row: row.result_id), *errors], flaky)


def _counts_for(run: Run, gate: Gate) -> bool:
    """A gate that may have been renamed hands its failures on."""
    if run.gate.name == gate.name:
        return True
    then, now = run.gate.version, gate.version
    return not then.implicit and run.gate.name not in now.bundle.gates and gate.name not in then.bundle.gates


def _problems(gate: Gate, newest: Run, suite: SuiteReport) -> list[str]:
    if newest.status != RunStatus.FINISHED:
        return []
    if suite.not_run and newest.report:
        return newest.report.problems
    imported = Import.objects.get(run=newest)
    return list(gate.definition.summarize(suite, imported.unfinished, imported.name).problems)


def _carry_failures(suite: SuiteReport, newest: Run, failed: Collection[str]) -> None:
    now = Counter(status for name, status in newest.results.values_list("case__name", "status") if name in failed)
    suite.total += len(failed) - now.total()  # Those that the newest file leaves out.
    suite.failed = len(failed)
    suite.passed -= now[Status.PASSED]
    suite.errors -= now[Status.ERROR]
    suite.skipped -= now[Status.SKIPPED]


def _rows(runs: Collection[Run], status: Status) -> Iterator[Row]:
    """Newest first."""
    results = Result.objects.filter(run__in=[run.pk for run in runs], status=status).order_by("-pk")
    return map(Row._make, results.values_list("case__name", "status", "pk", "run").iterator())
