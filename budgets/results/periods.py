"""A period is a UTC calendar month, named by its first day."""

from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone


def period_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date().replace(day=1)


def current_period() -> date:
    return period_of(timezone.now())


def starts_at(period: date) -> datetime:
    return datetime.combine(period, time.min, UTC)


def ends_at(period: date) -> datetime:
    """Return the first moment of the next period."""
    return starts_at(period_of(starts_at(period) + timedelta(days=31)))
