"""Changing the monthly cap, and its history."""

from django.db import transaction
from django.db.models import QuerySet

from budgets.results.alerts import TOPIC, alert_on_use
from budgets.results.ledger import open_month
from budgets.results.models import MAX_LIMIT, Month, ResultBudget
from budgets.results.reasons import clean_reason
from egbe_site.audit import services as audit
from egbe_site.audit.models import Fact
from egbe_site.errors import Conflict, Invalid
from egbe_site.notifications.alerts import end_banners
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.models import Organization
from egbe_site.organizations.roles import Permission

LIMIT_CHANGED = "result_budget.limit_changed"


@transaction.atomic
def change_limit(*, actor: Actor, limit: int, expected_revision: int, reason: str) -> Month:
    """Set the cap for this month and those after it. Work that was admitted keeps its holds."""
    lock_and_require(actor, Permission.ADMINISTER)
    reason = clean_reason(reason)
    if not 0 <= limit <= MAX_LIMIT:
        raise Invalid(f"The cap is a whole number from 0 to {MAX_LIMIT:,}.")
    month = open_month(actor.organization)
    budget = month.budget
    if budget.revision != expected_revision:
        raise _stale(budget, expected_revision)

    before, budget.limit = budget.limit, limit
    budget.revision += 1
    budget.save(update_fields=["limit", "revision"])
    audit.record(actor, LIMIT_CHANGED, subject=f"revision {budget.revision}", before=before, after=limit, reason=reason)
    end_banners(actor.organization, topic=TOPIC)  # They spoke of the old cap.
    alert_on_use(actor.organization, month, month.used)
    return month


def limit_changes(organization: Organization) -> QuerySet[Fact]:
    """One fact for each revision after the first, newest first."""
    return organization.facts.filter(action=LIMIT_CHANGED)


def _stale(budget: ResultBudget, expected_revision: int) -> Conflict:
    message = f"The cap is {budget.limit:,} at revision {budget.revision}, not at revision {expected_revision}."
    if last := limit_changes(budget.organization).first():
        message += f" {last.actor} changed it last, because: “{last.reason}”."
    return Conflict(
        f"{message} To replace it, send expectedRevision {budget.revision}.",
        {"monthlyResultLimit": budget.limit, "revision": budget.revision},
    )
