"""Keeps a worker's Heartbeat fresh for as long as it is connected to the broker."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import bootsteps
from django.db import Error, connection
from django.db.models.functions import Now

from egbe_site.operations.models import HEARTBEAT_INTERVAL, Heartbeat

logger = logging.getLogger(__name__)


class HeartbeatStep(bootsteps.StartStopStep):
    """Beats from the event loop that takes messages and runs no task, so a full pool does not look dead."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent, **options)
        self._worker = uuid.uuid4()
        self._timer_entry: Any = None

    def include_if(self, parent: Any) -> bool:
        """A worker's pools live and die together, so one speaks for all."""
        return parent.app.conf.task_default_queue in parent.app.amqp.queues.consume_from

    def start(self, parent: Any) -> None:
        with _database():
            Heartbeat.objects.stale().delete()
        self._beat()
        self._timer_entry = parent.timer.call_repeatedly(HEARTBEAT_INTERVAL.total_seconds(), self._beat)

    def stop(self, parent: Any) -> None:
        if self._timer_entry:
            self._timer_entry.cancel()
            self._timer_entry = None
            with _database():
                Heartbeat.objects.filter(worker=self._worker).delete()

    shutdown = stop

    def _beat(self) -> None:
        with _database():
            Heartbeat.objects.update_or_create(worker=self._worker, defaults={"seen_at": Now()})


@contextmanager
def _database() -> Iterator[None]:
    try:
        yield
    except Error as error:
        logger.warning("The worker cannot record its heartbeat: %s", error)
    finally:
        connection.close()  # This process forks the pool, which must inherit no connection.
