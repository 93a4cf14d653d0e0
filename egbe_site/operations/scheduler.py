from typing import Any

from celery import beat
from django.db import connection

from egbe_site.operations import health


class Scheduler(beat.Scheduler):
    """Sends the tasks of CELERY_BEAT_SCHEDULE without letting their messages pile up. It keeps no file."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        anyone_listening = health.worker_alive()
        connection.close()  # No request ends here, so nothing else would replace a broken connection.
        if not anyone_listening:
            return
        if interval := getattr(entry.schedule, "seconds", None):
            entry.options = {"expires": interval, **(entry.options or {})}  # By then the next one is on its way.
        super().apply_entry(entry, producer)
