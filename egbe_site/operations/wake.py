"""Tells a worker that there is work in the database."""

import logging
import time
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec

from django.db import transaction

from egbe_site.operations.health import BROKER_ERRORS

if TYPE_CHECKING:
    from celery import Task

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")

# After a failure the broker is left alone for this long, so that waking many shards waits for one time-out.
PAUSE_SECONDS = 2
_paused_until = 0.0


def wake(task: "Task[Arguments, Any]", *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
    """Send `task` once the current transaction commits. If the broker is away, the sweep finds the work later."""
    transaction.on_commit(partial(_send, task, args, kwargs))


def _send(task: "Task[..., Any]", args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    global _paused_until
    if time.monotonic() < _paused_until:
        return
    try:
        task.apply_async(args, kwargs)
    except BROKER_ERRORS as error:
        _paused_until = time.monotonic() + PAUSE_SECONDS
        logger.warning("The broker did not take %s, so the work waits for the sweep: %s", task.name, error)
