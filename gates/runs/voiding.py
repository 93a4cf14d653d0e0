from django.db import transaction
from django.utils import timezone

from budgets.results.reasons import clean_reason
from egbe_site.audit import services as audit
from egbe_site.errors import Conflict
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from gates.engine.reports import Status
from gates.runs.models import Run
from gates.runs.recording import lock_run
from gates.runs.signals import run_changed
from gates.suites.models import Case


@transaction.atomic
def void_run(*, actor: Actor, run: Run, reason: str) -> Run:
    """Set a spoiled run aside: its results stay on record, and no longer count. What it cost stays spent."""
    lock_and_require(actor, Permission.DECIDE)
    reason = clean_reason(reason)
    run = lock_run(run)
    if obstacle := obstacle_to_voiding(run):
        raise Conflict(obstacle)
    run.voided_at, run.voided_by, run.void_reason = timezone.now(), actor.name, reason
    run.save(update_fields=["voided_at", "voided_by", "void_reason"])
    voided = {"gate": run.gate.name, "candidate": run.candidate, "failed": run.failed}
    audit.record(actor, "run.voided", subject=run, before=voided, reason=reason)
    run_changed.send(Run, run=run)
    return run


def obstacle_to_voiding(run: Run) -> str | None:
    if run.voided_at:
        return f"Run {run.pk} is void already."
    if run.shards.filter(done=False).exists():  # It could yet report a safety failure.
        return f"Run {run.pk} may still send results. Cancel it, or have an admin reconcile its hold, first."
    failed = run.results.filter(status=Status.FAILED).values("case__subject")
    safety = Case.objects.filter(suite__gate__kind="safety", suite__gate__version__project=run.project)
    if safety.filter(subject__in=failed).exists():
        return f"Run {run.pk} found a safety failure, and can never be voided. Mend the agent, in a new candidate."
    return None
