"""The JSON report."""

from typing import Any, TypeAlias

from gates.engine.reports import GateReport, Outcome, Report, SuiteReport

Json: TypeAlias = dict[str, Any]


def report_json(report: Report) -> Json:
    return {
        "verdict": "passed" if report.ok else "blocked",
        "project": report.project,
        "partial": report.partial,
        "skipped": report.skipped,
        "gates": [gate_json(gate, with_cases=True) for gate in report.gates],
        "log": report.log,
    }


def gate_json(gate: GateReport, *, with_cases: bool = False) -> Json:
    return {
        "id": gate.id,
        "kind": gate.kind,
        "ok": gate.ok,
        "problems": gate.problems,
        "figures": gate.figures,
        "suites": [_suite_json(suite, with_cases) for suite in gate.suites],
    }


def _suite_json(suite: SuiteReport, with_cases: bool) -> Json:
    summary = {
        "id": suite.id,
        "ok": suite.ok,
        "total": suite.total,
        "passed": suite.passed,
        "failed": suite.failed,
        "errors": suite.errors,
        "skipped": suite.skipped,
        "notRun": suite.not_run,
        "passRate": float(suite.pass_rate),
        "minimumPassRate": suite.minimum_pass_rate,
    }
    return summary | {"cases": [_case_json(*item) for item in suite.cases.items()]} if with_cases else summary


def _case_json(case_id: str, outcome: Outcome) -> Json:
    return {
        "id": case_id,
        "status": outcome.status.value,
        "decision": outcome.answer.decision if outcome.answer else None,
        "reasons": outcome.reasons,
        "report": outcome.answer.report if outcome.answer else None,
    }
