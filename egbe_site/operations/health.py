"""Whether each part of the service answers."""

from django.db import Error, connection
from kombu.exceptions import KombuError

from egbe_site.celery import app
from egbe_site.operations.models import Heartbeat


def database_answers() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return False
    return True


def broker_answers() -> bool:
    with app.connection_for_write() as broker:
        try:
            broker.default_channel.queue_declare(app.conf.task_default_queue)
        except (KombuError, OSError, *broker.connection_errors, *broker.channel_errors):
            return False
    return True


def worker_alive() -> bool:
    try:
        return Heartbeat.objects.fresh().exists()
    except Error:
        return False
