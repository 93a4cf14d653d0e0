"""The one way that a reply ends, so that its approval always ends with it."""

from django.db import transaction
from django.utils import timezone

from budgets.providers import approvals, attempts
from egbe_site.organizations.access import lock_organization
from gates.copilot.models import Reply, ReplyStatus

WORKER_STOPPED = (
    "The worker stopped in the middle of this reply, and nothing was sent again. A call that was under way stays held "
    "at its bound until an admin reconciles it in Settings → Billing. You can ask again."
)


@transaction.atomic
def end_reply(reply: Reply, status: ReplyStatus, **outcome: object) -> bool:
    """Free what was never attempted. False if the reply had ended already, and then nothing is written."""
    lock_organization(reply.approval.organization)
    ended = Reply.objects.active().filter(pk=reply.pk).update(status=status, ended_at=timezone.now(), **outcome)
    if ended:
        approvals.close(reply.approval)
    return bool(ended)


@transaction.atomic
def end_abandoned(reply: Reply) -> None:
    """Nobody knows how far its worker got, so it is not taken up again: that could pay for a call twice."""
    if end_reply(reply, ReplyStatus.FAILED, notice=WORKER_STOPPED):
        attempts.abandon(reply.approval)
