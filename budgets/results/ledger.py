"""Finding a month's counters, and the one function that changes them."""

from collections.abc import Sequence
from datetime import date

from django.db.models import F

from budgets.results.models import Entry, Month, ResultBudget
from budgets.results.periods import current_period
from egbe_site.organizations.models import Organization


def read_month(organization: Organization, period: date | None = None) -> Month:
    """Return the month (by default this one) with its budget. Where nothing has happened yet, they are unsaved."""
    period = period or current_period()
    month = Month.objects.select_related("budget").filter(budget=organization.pk, period=period).first()
    if month is not None:
        return month
    budget = ResultBudget.objects.filter(organization=organization).first() or ResultBudget(organization=organization)
    return Month(budget=budget, period=period, allowance=budget.allowance)


def open_month(organization: Organization, period: date | None = None) -> Month:
    """Return the month, saved. The caller holds the organization's lock, so nobody else is creating it."""
    month = read_month(organization, period)
    if month.pk is None:
        month.budget.save()
        month.save()
    return month


def post(month: Month, entries: Sequence[Entry]) -> None:
    """Append a month's entries and add them to the counters. The caller holds the organization's lock."""
    Entry.objects.bulk_create(entries)
    counters = ("reserved", "committed", "from_allowance", "from_balance", "overage")
    changes = {name: sum(getattr(entry, name) for entry in entries) for name in counters}
    Month.objects.filter(pk=month.pk).update(**{name: F(name) + change for name, change in changes.items() if change})
    if change := sum(entry.credited - entry.from_balance for entry in entries):
        ResultBudget.objects.filter(pk=month.budget_id).update(balance=F("balance") + change)
