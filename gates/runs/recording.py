"""What a run has found, and how it ends. Each function takes a run that `lock_run` has locked."""

from collections.abc import Sequence

import structlog
from django.db.models import Sum
from django.utils import timezone

from budgets.results import holds
from egbe_site.formats.storable import storable
from egbe_site.organizations.access import lock_organization
from gates.engine.reports import GateReport, Outcome
from gates.runs.models import Result, Run, RunStatus, Source
from gates.runs.signals import run_changed
from gates.suites.models import Case

logger = structlog.get_logger(__name__)


def lock_run(run: Run) -> Run:
    """The run as it is now, locked until the transaction ends."""
    locked = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
    locked.gate, locked.project = run.gate, run.project
    return locked


def lock_run_to_end(run: Run) -> Run:
    """Ending a run settles its hold, and the organization's lock always comes first."""
    lock_organization(run.project.organization)
    return lock_run(run)


def record_results(run: Run, outcomes: Sequence[tuple[Case, Outcome]]) -> None:
    suites = {suite.id: suite for suite in run.suites}
    for case, outcome in outcomes:
        suites[case.suite.name].tally(outcome.status, outcome.counts)
    Result.objects.bulk_create(_result(run, case, outcome) for case, outcome in outcomes)
    run.report = run.gate.definition.summarize(list(suites.values()), run.report.problems if run.report else ())
    if run.source == Source.HOSTED and not _is_built_in(run):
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
    logger.info("run_ended", run_id=run.pk, status=str(status))
    run_changed.send(Run, run=run)


def close_if_done(run: Run) -> None:
    """Once no shard is open, the run has finished, and pays for every case that its target was given."""
    if run.shards.filter(done=False).exists():
        return
    if run.hold:
        holds.settle(run.hold, max(run.done - run.skipped, run.shards.aggregate(cases=Sum("handed"))["cases"]))
    if run.is_active:
        end_run(run, RunStatus.FINISHED)


def _is_built_in(run: Run) -> bool:
    """Such a target is part of the server, so no other build can have answered."""
    return run.gate.version.bundle.targets[run.gate.definition.options.target].kind == "builtin"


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
