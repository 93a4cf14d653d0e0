"""A member's own threads. Anyone else's is not found, whatever the role of whoever asks."""

from uuid import UUID

from django.db.models import QuerySet

from egbe_site.errors import NotFound
from egbe_site.organizations.access import Actor
from egbe_site.organizations.roles import Permission
from gates.copilot.models import Thread


def start_thread(*, actor: Actor, surface: str = "") -> Thread:
    actor.require(Permission.RUN)
    return Thread.objects.create(organization=actor.organization, member=actor.membership, surface=surface)


def threads_of(actor: Actor) -> QuerySet[Thread]:
    threads = Thread.objects.filter(organization=actor.organization, member=actor.membership).exclude(member=None)
    return threads.select_related("organization").order_by("-updated_at")


def find_thread(actor: Actor, pk: UUID) -> Thread:
    thread = threads_of(actor).filter(pk=pk).first()
    if thread is None:
        raise NotFound(f"You have no thread {pk}.")
    if thread.has_looked_up:  # Or a narrow key could read what its owner looked up with a wider one.
        actor.require(Permission.VIEW)
    return thread
