"""Which alerts a member sees at the top of every page."""

from django.db.models import Max
from django.utils import timezone

from egbe_site.errors import NotFound
from egbe_site.notifications.models import Alert
from egbe_site.organizations.access import Actor


def banners_for(actor: Actor) -> list[Alert]:
    """Return the newest current alert of each topic, unless this member has dismissed it. It takes one query."""
    current = Alert.objects.filter(organization=actor.organization, until__gt=timezone.now())
    newest = current.values("topic").annotate(newest=Max("pk")).values("newest")
    return list(Alert.objects.filter(pk__in=newest).exclude(dismissed_by=actor.membership).order_by("-pk"))


def dismiss_banner(*, actor: Actor, alert_id: int) -> None:
    alert = actor.organization.alerts.filter(pk=alert_id).first()
    if alert is None or actor.membership is None:
        raise NotFound("There is no such alert.")
    alert.dismissed_by.add(actor.membership)
