from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from egbe_site.api.views import ListApiView
from egbe_site.organizations.roles import Permission
from gates.releases.models import Release
from gates.releases.serializers import ReleaseSerializer
from gates.releases.services import find_release
from gates.releases.verdicts import verdict_of, verdicts_of
from gates.suites.api import ProjectApiView


class Releases(ProjectApiView, ListApiView[Release]):
    """The project's releases, each with its verdict."""

    requires = Permission.VIEW
    queryset = Release.objects.none()
    serializer_class = ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        return Release.objects.of(self.actor.organization).filter(project=self.project)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return verdicts_of(super().paginate_queryset(queryset) or ())


class ReleaseDetail(ProjectApiView):
    requires = Permission.VIEW

    @extend_schema(responses=ReleaseSerializer)
    def get(self, request: Request, project: str, name: str) -> Response:
        """Whether the release may ship, and what blocks it."""
        verdict = verdict_of(find_release(self.project, name))
        return Response(ReleaseSerializer(verdict, context={"request": request}).data)
