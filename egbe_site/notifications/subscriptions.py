"""Which events a member is emailed about. Budget alerts are no choice: every admin gets them."""

from collections.abc import Collection

from django.db import transaction

from egbe_site.audit import services as audit
from egbe_site.notifications.models import Event, Subscription
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission

OFFERED = (Event.VERDICT_CHANGED, Event.SIGNED_OFF, Event.SIGN_OFF_ENDED)


def subscribed_events(actor: Actor) -> list[str]:
    return sorted(Subscription.objects.filter(membership=actor.membership).values_list("event", flat=True))


@transaction.atomic
def subscribe(*, actor: Actor, events: Collection[str]) -> None:
    """Replace the actor's own choice."""
    lock_and_require(actor, Permission.VIEW)
    before, after = subscribed_events(actor), sorted(event.value for event in OFFERED if event in events)
    if actor.membership and after != before:
        actor.membership.subscriptions.all().delete()
        Subscription.objects.bulk_create(Subscription(membership=actor.membership, event=event) for event in after)
        audit.record(actor, "member.emails_changed", subject=actor.name, before=before, after=after)
