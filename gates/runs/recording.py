"""What a run has found, and how it ends. Each function takes a run that its caller's transaction has locked."""

from collections.abc import Sequence

from django.utils import timezone

from egbe_site.formats.storable import storable
from gates.engine.reports import GateReport, Outcome
from gates.runs.models import Result, Run, RunStatus
from gates.suites.models import Case


def record_results(run: Run, outcomes: Sequence[tuple[Case, Outcome]]) -> None:
    suites = {suite.id: suite for suite in run.suites}
    for case, outcome in outcomes:
        suites[case.suite.name].tally(outcome.status, outcome.counts)
    Result.objects.bulk_create(_result(run, case, outcome) for case, outcome in outcomes)
    run.report = run.gate.definition.summarize(list(suites.values()), run.report.problems if run.report else ())
    run.build_unverified |= any(outcome.answer and outcome.answer.candidate is None for _, outcome in outcomes)
    run.save(update_fields=["report", "build_unverified"])


def record_problem(run: Run, problem: str) -> None:
    """The run cannot go on. The first cause is kept, and shards that no worker holds are not started."""
    run.report = run.report or GateReport(run.gate.name, run.gate.kind)
    run.report.problems = run.report.problems or [problem]
    run.save(update_fields=["report"])
    run.shards.unheld().update(done=True)


def end_run(run: Run, status: RunStatus) -> None:
    run.status, run.ended_at = status, timezone.now()
    run.save(update_fields=["status", "ended_at"])


def _result(run: Run, case: Case, outcome: Outcome) -> Result:
    answer = outcome.answer
    return Result(
        run=run,
        case=case,
        status=outcome.status,
        reasons=storable(list(outcome.reasons)),
        decision=storable(answer.decision) if answer else None,
        report=storable(answer.report) if answer else None,
        counts=outcome.counts or None,
    )
