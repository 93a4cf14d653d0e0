"""Whether the logged calls could be replayed."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet

from budgets.spend.models import Call, CallLog
from budgets.spend.retention import log_of
from egbe_site.organizations.models import Project


@dataclass(frozen=True)
class Validation:
    """`total` and `flagged` are of the calls inside the retention period. The others are `expired`."""

    total: int
    flagged: int
    expired: int
    retention_days: int
    since: datetime
    flagged_calls: QuerySet[Call]

    @property
    def valid(self) -> bool:
        return self.total > 0 and self.flagged == 0

    @property
    def coverage(self) -> str:
        return f"Covers the calls logged inside the retention period of {self.retention_days} days."


def validate(project: Project, candidate: str | None = None) -> Validation:
    log = log_of(project)
    asked = Q() if candidate is None else Q(candidate=candidate)
    retained = _retained(log)
    counts = project.calls.filter(asked).aggregate(
        total=Count("pk", filter=retained),
        flagged=Count("pk", filter=retained & Q(is_flagged=True)),
        expired=Count("pk", filter=~retained),
    )
    return Validation(
        **counts,
        retention_days=log.retention_days,
        since=log.retained_since,
        flagged_calls=flagged_calls(log).filter(asked),
    )


def flagged_calls(log: CallLog) -> QuerySet[Call]:
    """Those inside the retention period, newest first."""
    flagged = Call.objects.filter(_retained(log), project=log.project_id, is_flagged=True)
    return flagged.only("call_id", "missing").order_by("-at", "-pk")


def _retained(log: CallLog) -> Q:
    return Q(is_cleared=False, logged_at__gte=log.retained_since)
