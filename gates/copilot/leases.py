"""A worker's hold on a reply. It is never handed on: a reply that loses its worker ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from threading import Event, Thread

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

from budgets.providers.attempts import Sender
from gates.copilot.models import Reply, ReplyStatus


def claim(reply_id: int) -> Reply | None:
    reply = Reply.objects.filter(pk=reply_id)
    if not reply.filter(status=ReplyStatus.QUEUED).update(status=ReplyStatus.RUNNING, leased_until=_deadline()):
        return None
    return reply.select_related("thread__organization", "approval__organization").get()


def lapsed() -> QuerySet[Reply]:
    return Reply.objects.filter(status=ReplyStatus.RUNNING, leased_until__lt=timezone.now())


def sender_of(reply: Reply) -> Sender:
    return Sender(lease=str(reply), holds_lease=_running(reply).exists)


@contextmanager
def renewing(reply: Reply) -> Iterator[None]:
    """Keep the lease, however long the model takes."""
    done = Event()

    def renew() -> None:
        while not done.wait(settings.EGBE_LEASE_SECONDS / 3):
            with suppress(DatabaseError):  # There are two more chances before it lapses.
                _running(reply).update(leased_until=_deadline())
            connection.close()

    Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _running(reply: Reply) -> QuerySet[Reply]:
    return Reply.objects.filter(pk=reply.pk, status=ReplyStatus.RUNNING)


def _deadline() -> datetime:
    return timezone.now() + timedelta(seconds=settings.EGBE_LEASE_SECONDS)
