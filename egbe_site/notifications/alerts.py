"""Budget alerts: a banner, an email to the admins and a webhook. They admit and refuse nothing."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from egbe_site.formats.storable import storable_text
from egbe_site.notifications.events import Event, announce
from egbe_site.organizations.models import Organization

THRESHOLDS = (50, 80, 100)


@transaction.atomic
def alert_admins(
    organization: Organization,
    *,
    key: str,
    text: str,
    link: str,
    until: datetime,
    topic: str = "",
    data: dict[str, Any] | None = None,
) -> None:
    """Raise an alert, unless `key` has had its alert. Its banner stays `until` then, or until `topic` has a newer."""
    details = {"topic": topic or key, "text": storable_text(text), "link": link, "until": until}
    alert, is_new = organization.alerts.get_or_create(key=key, defaults=details)
    if is_new:
        about = {"key": key, "topic": alert.topic, **(data or {})}
        announce(organization, Event.BUDGET_ALERT, text=text, data=about, link=link)


def reached_thresholds(used: int, limit: int) -> list[int]:
    """Return the percentages of `limit` that `used` has reached. To have used nothing is never news."""
    return [percent for percent in THRESHOLDS if used > 0 and used * 100 >= limit * percent]


def alert_on_thresholds(
    organization: Organization,
    *,
    topic: str,
    period: str,
    used: int,
    limit: int,
    text: Callable[[int], str],
    link: str,
    until: datetime,
) -> None:
    """Alert once for each threshold reached in `period`, with `text(percent)`.

    This is for every admission: it makes no query below the first threshold, and one while there is no news.
    """
    keys = {f"{topic}:{period}:{percent}": percent for percent in reached_thresholds(used, limit)}
    if not keys:
        return
    raised = set(organization.alerts.filter(key__in=keys).values_list("key", flat=True))
    for key, percent in keys.items():
        if key not in raised:
            data = {"period": period, "threshold": percent, "used": used, "limit": limit}
            alert_admins(organization, key=key, text=text(percent), link=link, until=until, topic=topic, data=data)


def end_banners(organization: Organization, *, topic: str) -> None:
    """Take down a topic's banner once it is untrue, as after a limit was raised. Its alerts are not raised again."""
    now = timezone.now()
    organization.alerts.filter(topic=topic, until__gt=now).update(until=now)
