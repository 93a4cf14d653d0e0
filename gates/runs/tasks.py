import logging

from celery import shared_task

from egbe_site.operations.wake import wake
from gates.runs.leases import Lease, LeaseLost
from gates.runs.models import Shard
from gates.runs.working import work_on

logger = logging.getLogger(__name__)


@shared_task
def take_shard() -> None:
    """Work on the next shard, if there is one.

    The message names no shard, so a lost or doubled one does no harm, and sending it on a schedule is the sweep.
    """
    if (lease := Lease.claim_next()) is None:
        return
    _wake_another()
    try:
        work_on(lease)
    except LeaseLost:
        logger.warning("Another worker has taken over %s.", lease.shard)
    if lease.shard.run.awaited_by.exists():
        _wake_another()


def _wake_another() -> None:
    if Shard.objects.claimable().exists():
        wake(take_shard)
