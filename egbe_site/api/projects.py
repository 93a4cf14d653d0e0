from functools import cached_property

from egbe_site.api.views import ApiView
from egbe_site.organizations.models import Project
from egbe_site.organizations.projects import find_project


class ProjectApiView(ApiView):
    """A route under /api/projects/{project}."""

    @cached_property
    def project(self) -> Project:
        return find_project(self.actor, self.kwargs["project"])
