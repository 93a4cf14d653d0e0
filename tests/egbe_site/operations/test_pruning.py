from datetime import timedelta

import time_machine
from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.module_loading import import_string

from egbe_site.api.models import IdempotentRequest
from egbe_site.operations import tasks


def test_expired_sessions_and_month_old_idempotency_keys_go_and_the_rest_stay(organization, admin, viewer, monkeypatch):
    monkeypatch.setattr(tasks, "BATCH_SIZE", 2)
    for days in (29, 31, 32, 33):
        with time_machine.travel(timezone.now() - timedelta(days)):
            IdempotentRequest.objects.create(organization=organization, key=f"{days} days old")
    with time_machine.travel(timezone.now() - timedelta(15)):
        assert admin.browser.session.session_key
    current = viewer.browser.session.session_key

    tasks.prune()

    assert [request.key for request in IdempotentRequest.objects.all()] == ["29 days old"]
    assert [session.pk for session in Session.objects.all()] == [current]


def test_every_scheduled_or_routed_name_is_a_task():
    names = [entry["task"] for entry in settings.CELERY_BEAT_SCHEDULE.values()] + list(settings.CELERY_TASK_ROUTES)

    assert tasks.prune.name in names
    assert [import_string(name).name for name in names] == names
