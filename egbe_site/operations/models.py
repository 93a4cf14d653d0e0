from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

HEARTBEAT_INTERVAL = timedelta(seconds=2)
HEARTBEAT_LIFETIME = timedelta(seconds=8)


class HeartbeatQuerySet(models.QuerySet["Heartbeat"]):
    # Both use the database's clock, the only one that all hosts share.

    def fresh(self) -> "HeartbeatQuerySet":
        return self.filter(seen_at__gt=Now() - HEARTBEAT_LIFETIME)

    def stale(self) -> "HeartbeatQuerySet":
        return self.filter(seen_at__lte=Now() - HEARTBEAT_LIFETIME)


class Heartbeat(models.Model):
    """When a worker last said that it is taking messages from the broker."""

    worker = models.UUIDField(primary_key=True)
    seen_at = models.DateTimeField()

    objects = HeartbeatQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Worker {self.worker}"
