from django.urls import reverse

from budgets.results.models import Month
from egbe_site.notifications.alerts import alert_on_thresholds
from egbe_site.organizations.models import Organization

TOPIC = "result-cap"


def alert_on_use(organization: Organization, month: Month, used: int) -> None:
    """Reserved results count, as they do against the cap."""
    limit = month.budget.limit
    alert_on_thresholds(
        organization,
        topic=TOPIC,
        period=f"{month.period:%Y-%m}",
        used=used,
        limit=limit,
        text=lambda percent: f"{percent}% of the cap of {limit:,} results for {month.period:%B} is used or reserved.",
        link=reverse("billing", kwargs={"org": organization.slug}),
        until=month.resets_at,
    )
