"""Ending unknown attempts on an admin's word."""

from collections.abc import Mapping

from django.db import transaction

from budgets.providers import attempts
from budgets.providers.models import Attempt, AttemptStatus
from budgets.results.reasons import clean_reason
from egbe_site.audit import services as audit
from egbe_site.errors import Conflict, Invalid, NotFound
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from egbe_site.ui.figures import usd


@transaction.atomic
def reconcile(*, actor: Actor, costs: Mapping[int, int], reason: str) -> list[Attempt]:
    """End all of these attempts, or none. `costs` has what the provider charged, by attempt id."""
    lock_and_require(actor, Permission.ADMINISTER)
    reason = clean_reason(reason)
    found = Attempt.objects.of(actor.organization).in_bulk(costs)
    for pk, cost in costs.items():
        if (attempt := found.get(pk)) is None:
            raise NotFound(f"There is no attempt {pk}.")
        _check_reconcilable(attempt, cost)
        attempts.end(attempt, AttemptStatus.RECONCILED, cost)
        before, after = {"heldMicroUsd": attempt.bound}, {"costMicroUsd": cost}
        audit.record(actor, "provider_attempt.reconciled", subject=attempt, before=before, after=after, reason=reason)
    return [found[pk] for pk in costs]


def _check_reconcilable(attempt: Attempt, cost: int) -> None:
    state = {"id": attempt.pk, "status": attempt.status}
    if attempt.status == AttemptStatus.IN_FLIGHT:
        raise Conflict(f"The call of {attempt} is still in flight. It will end, or become unknown, by itself.", state)
    if attempt.status != AttemptStatus.UNKNOWN:
        raise Conflict(f"There is nothing to reconcile: {attempt} has ended, at {usd(attempt.cost)}.", state)
    if not 0 <= cost <= attempt.bound:
        raise Invalid(f"The cost of {attempt} must be from $0 to its bound of {usd(attempt.bound)}.")
