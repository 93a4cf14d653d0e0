"""What a month's calls cost, for the statement."""

from dataclasses import dataclass
from datetime import date

from django.db.models import Count, F, Q, Sum

from budgets.providers.models import UNSETTLED, Attempt, AttemptStatus, Day
from egbe_site.organizations.models import Organization


@dataclass(frozen=True)
class ModelCharges:
    provider: str
    model: str
    calls: int  # Without those that were released.
    total_input_tokens: int
    total_output_tokens: int
    spent: int
    held: int  # The bounds of calls in flight or unknown.


def charges_by_model(organization: Organization, period: date) -> list[ModelCharges]:
    """In micro-USD at the cards' rates, costliest first. `period` is the first day of a UTC month."""
    days = Day.objects.filter(budget__organization=organization, date__year=period.year, date__month=period.month)
    rows = (
        Attempt.objects.filter(day__in=days)
        .exclude(status=AttemptStatus.RELEASED)
        .values(provider=F("card__provider"), model=F("card__model"))
        .annotate(
            calls=Count("pk"),
            total_input_tokens=Sum("input_tokens", default=0),
            total_output_tokens=Sum("output_tokens", default=0),
            spent=Sum("cost", default=0),
            held=Sum("bound", filter=Q(status__in=UNSETTLED), default=0),
        )
    )
    return [ModelCharges(**row) for row in rows.order_by("-spent", "provider", "model")]
