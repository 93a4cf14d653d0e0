from egbe_site.errors import NotFound
from egbe_site.organizations.access import Actor
from egbe_site.organizations.models import Project


def find_project(actor: Actor, slug: str) -> Project:
    try:
        return actor.organization.projects.get(slug=slug)
    except Project.DoesNotExist:
        raise NotFound(f'There is no project "{slug}". `egbe push` creates it.') from None
