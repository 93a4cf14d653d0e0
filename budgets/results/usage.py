"""Where a month's results went, and where they are heading. A hold counts on the day that admitted it."""

from dataclasses import dataclass
from datetime import UTC, date, timedelta
from fractions import Fraction
from math import ceil
from typing import Any

from django.db.models import Case, F, Q, QuerySet, Sum, When
from django.db.models.functions import TruncDate
from django.utils import timezone

from budgets.results.ledger import read_month
from budgets.results.models import MICRO_USD_PER_RESULT, OPEN, Hold, HoldStatus, Month
from budgets.results.periods import period_of
from egbe_site.organizations.models import Organization

PACE_DAYS = 7
_USED = Sum(Case(When(Q(status__in=OPEN), F("reserved")), default=F("committed")))


@dataclass(frozen=True)
class Summary:
    """This month at a glance."""

    month: Month
    daily: list[int]  # Results used on each day, from the first of the month to today.
    unknown_holds: int  # Of any month.

    @property
    def today(self) -> date:
        return self.month.period + timedelta(days=len(self.daily) - 1)

    @property
    def pace(self) -> Fraction:
        """Results a day, of late. The days before the month's first use do not thin it out."""
        first_use = next((day for day, used in enumerate(self.daily) if used), 0)
        recent = self.daily[first_use:][-PACE_DAYS:]
        return Fraction(sum(recent), len(recent))

    @property
    def cap_reached_on(self) -> date | None:
        """The day on which this pace would use up what remains, if there is any and that day is in this month."""
        if not (self.pace and self.month.remaining):
            return None
        days = ceil(self.month.remaining / self.pace)
        return self.today + timedelta(days) if days < (self.month.resets_at.date() - self.today).days else None


def summary(organization: Organization) -> Summary:
    now = timezone.now().astimezone(UTC)
    month = read_month(organization, period_of(now))
    by_day = dict(used_by(month, TruncDate("created_at", tzinfo=UTC)))
    daily = [by_day.get(month.period + timedelta(day), 0) for day in range(now.day)]
    return Summary(month, daily, Hold.objects.of(organization).filter(status=HoldStatus.UNKNOWN).count())


def used_by(month: Month, *groups: str | TruncDate) -> QuerySet[Hold, Any]:
    """Rows of each group's values and then its committed and reserved results, the largest first."""
    holds = Hold.objects.filter(month=month.pk).exclude(status=HoldStatus.RELEASED)
    return holds.values_list(*groups).annotate(used=_USED).order_by("-used")


def most_micro_usd(month: Month, limit: int) -> int:
    """The most that the month's overage can come to under a cap of `limit`, were everything admitted committed."""
    unsettled = Month.objects.filter(budget=month.budget_id, period__lt=month.period, reserved__gt=0)
    # Open holds of earlier months may reach the balance first.
    spoken_for = sum(max(earlier.reserved - earlier.allowance_left, 0) for earlier in unsettled)
    prepaid = month.allowance_left + max(month.budget.balance - spoken_for, 0)
    to_come = max(limit, month.used) - month.committed
    return month.overage_micro_usd + max(to_come - prepaid, 0) * MICRO_USD_PER_RESULT
