from celery import shared_task
from django.db import transaction

from egbe_site.operations.wake import wake
from egbe_site.organizations.access import lock_organization
from gates.releases.models import Release
from gates.releases.settling import settle
from gates.releases.verdicts import verdict_of


@shared_task
def settle_release(release_id: int) -> None:
    unsettled = Release.objects.filter(pk=release_id, unsettled=True).select_related("project__organization", "version")
    if (seen := unsettled.first()) is None:
        return
    verdict_of(seen)  # Fills the caches, so that the lock is held briefly.
    with transaction.atomic():
        lock_organization(seen.project.organization)
        if release := unsettled.first():
            settle(release)


@shared_task
def sweep() -> None:
    """Finds the releases whose message was lost."""
    for release_id in Release.objects.filter(unsettled=True).values_list("pk", flat=True):
        wake(settle_release, release_id)
