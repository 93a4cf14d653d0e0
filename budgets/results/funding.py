"""What pays for results before they are overage: the plan's allowance, and the purchased balance.

Neither reaches back. A result is charged once, when it is committed, by what there was to draw on then.
"""

from django.db import transaction

from budgets.results.ledger import open_month, post
from budgets.results.models import MAX_LIMIT, Entry, EntryKind, Month
from egbe_site.audit import services as audit
from egbe_site.errors import Conflict, Invalid, NotFound
from egbe_site.formats.storable import storable_text
from egbe_site.organizations.access import Actor, lock_organization
from egbe_site.organizations.models import Organization


@transaction.atomic
def set_plan(*, org: str, included: int) -> Month:
    """Set how many results are included, from this month on. It is the operator's to do, and leaves the cap alone."""
    if not 0 <= included <= MAX_LIMIT:
        raise Invalid(f"A plan includes a whole number of results from 0 to {MAX_LIMIT:,}.")
    organization = Organization.objects.filter(slug=storable_text(org).lower()).first()
    if organization is None:
        raise NotFound(f"There is no organization named {org}. Give its name as it is in URLs, after /orgs/.")
    lock_organization(organization)
    month = open_month(organization)
    before = month.budget.allowance
    month.allowance = month.budget.allowance = included
    month.save(update_fields=["allowance"])
    month.budget.save(update_fields=["allowance"])
    audit.record(Actor.operator(organization), "result_budget.plan_changed", before=before, after=included)
    return month


def credit(organization: Organization, *, count: int, reference: str) -> bool:
    """Add purchased results, in the transaction that records their payment. False if it was credited before."""
    lock_organization(organization)
    earlier = Entry.objects.filter(kind=EntryKind.CREDIT, reference=reference).select_related("month").first()
    if earlier is None:
        month = open_month(organization)
        post(month, [Entry(month=month, kind=EntryKind.CREDIT, reference=reference, credited=count)])
    elif (earlier.month.budget_id, earlier.credited) != (organization.pk, count):
        raise Conflict("This payment has already been credited, for another purchase.")
    return earlier is None
