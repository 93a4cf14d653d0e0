from django.db import transaction

from budgets.results.models import Hold
from egbe_site.audit import services as audit
from egbe_site.errors import Conflict
from egbe_site.operations.wake import wake
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from gates.runs.models import Run, RunStatus
from gates.runs.recording import close_if_done, end_run, lock_run
from gates.runs.tasks import take_shard


@transaction.atomic
def cancel_run(*, actor: Actor, run: Run) -> Run:
    """Stop asking. What the run has found still counts, and cancelling it again changes nothing."""
    lock_and_require(actor, Permission.RUN)
    run = lock_run(run)
    if run.status == RunStatus.CANCELLED:
        return run
    if run.status == RunStatus.UNKNOWN:
        raise Conflict(f"Run {run.pk} went silent, so what it used is unknown. An admin reconciles it, under Billing.")
    if not run.is_active:
        raise Conflict(f"Run {run.pk} has already ended, so there is nothing to cancel.")
    audit.record(actor, "run.cancelled", subject=run, before=run.status, after=RunStatus.CANCELLED)
    _cancel(run)
    return run


def cancel_reconciled_run(hold: Hold, **_: object) -> None:
    if run := Run.objects.of(hold.organization).filter(hold=hold).first():
        _cancel(lock_run(run))


def _cancel(run: Run) -> None:
    end_run(run, RunStatus.CANCELLED)
    # A worker that holds a shard closes it by itself, once it has stored what its target was asked.
    run.shards.unheld().update(done=True)
    run.shards.filter(portable=True).update(done=True)
    close_if_done(run)
    wake(take_shard)  # Another run may have been waiting for this one.
