import structlog
from celery import shared_task

from egbe_site.operations.wake import wake
from gates.runs.leases import Lease, LeaseLost
from gates.runs.models import Shard
from gates.runs.silence import mark_silent_runs
from gates.runs.working import work_on

logger = structlog.get_logger(__name__)


@shared_task
def take_shard() -> None:
    """Work on the next shard, if there is one.

    The message names no shard, so a lost or doubled one does no harm.
    """
    if (lease := Lease.claim_next()) is None:
        return
    _wake_another()
    try:
        with structlog.contextvars.bound_contextvars(run_id=lease.shard.run_id, shard=lease.shard.number):
            work_on(lease)
    except LeaseLost:
        logger.warning("lease_lost", run_id=lease.shard.run_id, shard=lease.shard.number)
    except SystemExit:  # This worker is being stopped.
        lease.give_up()
        raise
    _wake_another()  # For a run that waited on this one, or for cases that were put back.


@shared_task
def sweep() -> None:
    """Finds what no message will: runs that have gone silent, and shards whose message or worker was lost."""
    mark_silent_runs()
    _wake_another()


def _wake_another() -> None:
    if Shard.objects.claimable().exists():
        wake(take_shard)
