"""Routes that exist only to try the API's conventions on."""

from django.urls import path
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response
from rest_framework.views import APIView

from egbe_site import urls
from egbe_site.api.idempotency import idempotent
from egbe_site.api.parsers import JsonParser, ModelOutputParser
from egbe_site.api.serializers import Serializer
from egbe_site.api.views import ApiView
from egbe_site.errors import QuotaExceeded
from egbe_site.formats.limits import MEGABYTE
from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission
from egbe_site.urls import handler400, handler403, handler404, handler500  # noqa: F401


class Step(Serializer):
    max_tokens = serializers.IntegerField()

    def validate_max_tokens(self, value):
        if value == 13:
            raise serializers.ValidationError("Unlucky.")
        return value


class Plan(Serializer):
    user_input = serializers.JSONField(required=False)
    next_steps = Step(many=True, required=False)
    step_count = serializers.SerializerMethodField()

    def get_step_count(self, plan):
        return len(plan.get("next_steps", []))


class Echo(ApiView):
    requires = Permission.RUN

    def post(self, request):
        return Response(Plan(self.validated(Plan)).data)


class Upload(Echo):
    max_body_bytes = 4 * MEGABYTE
    parser_classes = [ModelOutputParser]


class Start(ApiView):
    """Makes a project each time that it really runs."""

    requires = Permission.RUN
    parser_classes = [JsonParser, MultiPartParser]

    @idempotent
    def post(self, request):
        projects = self.actor.organization.projects
        project = projects.create(slug=f"project-{projects.count()}")
        match request.headers.get("X-Outcome"):
            case "refusal":
                raise QuotaExceeded("No room.", {"requested": 1})
            case "returned refusal":
                return Response({}, status=409)
            case "crash":
                raise RuntimeError("a secret")
        return Response({"id": project.pk, "bytes": sum(len(f.read()) for f in request.FILES.values())}, status=202)


class UndeclaredRoute(APIView):
    def get(self, request):
        return Response({})


class UndeclaredPage(Page):
    def get(self, request):
        return Response({})


urlpatterns = [
    path("api/echo", Echo.as_view()),
    path("api/upload", Upload.as_view()),
    path("api/start", Start.as_view()),
    path("api/undeclared", UndeclaredRoute.as_view()),
    path("orgs/<slug:org>/undeclared", UndeclaredPage.as_view()),
    *urls.urlpatterns,
]
