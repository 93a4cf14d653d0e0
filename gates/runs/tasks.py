import logging

from celery import shared_task

from egbe_site.operations.wake import wake
from gates.runs.leases import Lease, LeaseLost
from gates.runs.models import Shard
from gates.runs.silence import mark_silent_runs
from gates.runs.working import work_on

logger = logging.getLogger(__name__)


@shared_task
def take_shard() -> None:
    """Work on the next shard, if there is one.

    The message names no shard, so a lost or doubled one does no harm.
    """
    if (lease := Lease.claim_next()) is None:
        return
    _wake_another()
    try:
        work_on(lease)
    except LeaseLost:
        logger.warning("Another worker has taken over %s.", lease.shard)
    except SystemExit:  # This worker is being stopped.
        lease.give_up()
        raise
    if lease.shard.run.awaited_by.exists():
        _wake_another()


@shared_task
def sweep() -> None:
    """Finds what no message will: runs that have gone silent, and shards whose message or worker was lost."""
    mark_silent_runs()
    _wake_another()


def _wake_another() -> None:
    if Shard.objects.claimable().exists():
        wake(take_shard)
