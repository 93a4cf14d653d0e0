"""The totals of a UTC day."""

from datetime import UTC, datetime

from django.utils import timezone

from budgets.providers.models import Day, ProviderBudget
from egbe_site.organizations.models import Organization


def read_day(organization: Organization, moment: datetime | None = None) -> Day:
    """Today's totals with their budget. It saves nothing, and needs no lock."""
    date = (moment or timezone.now()).astimezone(UTC).date()
    day = Day.objects.select_related("budget").filter(budget__organization=organization, date=date).first()
    if day is None:
        budget = ProviderBudget.objects.filter(organization=organization).first()
        day = Day(budget=budget or ProviderBudget(organization=organization), date=date)
    day.budget.organization = organization
    return day


def open_day(organization: Organization, moment: datetime | None = None) -> Day:
    """The same, saved and ready to change. Take the organization's lock first."""
    day = read_day(organization, moment)
    if day.pk is None:
        day.budget.save()
        day.save()
    return day
