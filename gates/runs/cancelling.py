from django.db import transaction

from egbe_site.audit import services as audit
from egbe_site.errors import Conflict
from egbe_site.operations.wake import wake
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from gates.runs.models import Run, RunStatus
from gates.runs.recording import end_run
from gates.runs.tasks import take_shard


@transaction.atomic
def cancel_run(*, actor: Actor, run: Run) -> Run:
    """Stop asking. What the run has found still counts, and cancelling it again changes nothing."""
    lock_and_require(actor, Permission.RUN)
    run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
    if run.status == RunStatus.CANCELLED:
        return run
    if not run.is_active:
        raise Conflict(f"Run {run.pk} has already ended, so there is nothing to cancel.")
    audit.record(actor, "run.cancelled", subject=run, before=run.status, after=RunStatus.CANCELLED)
    end_run(run, RunStatus.CANCELLED)
    run.shards.unheld().update(done=True)
    wake(take_shard)  # Another run may have been waiting for this one.
    return run
