from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.results import serializers
from budgets.results.cap import change_limit
from budgets.results.holds import reconcile
from budgets.results.ledger import read_month
from budgets.results.models import Hold
from egbe_site.api.idempotency import idempotent
from egbe_site.api.views import ApiView, ListApiView
from egbe_site.organizations.roles import Permission


class Budget(ApiView):
    requires = {"GET": Permission.VIEW, "PUT": Permission.ADMINISTER}

    @extend_schema(responses=serializers.ResultBudgetSerializer)
    def get(self, request: Request) -> Response:
        """The monthly result cap, and this month's use and charges."""
        month = read_month(self.actor.organization)
        return Response(serializers.ResultBudgetSerializer(month, context={"request": request}).data)

    @extend_schema(request=serializers.LimitChangeSerializer, responses=serializers.ResultBudgetSerializer)
    def put(self, request: Request) -> Response:
        """Change the cap, unless someone else has since `expectedRevision` (409). Admitted work goes on."""
        month = change_limit(actor=self.actor, **self.validated(serializers.LimitChangeSerializer))
        return Response(serializers.ResultBudgetSerializer(month, context={"request": request}).data)


class Holds(ListApiView[Hold]):
    """The results set aside for each run and import, of every month."""

    requires = Permission.VIEW
    serializer_class = serializers.HoldSerializer
    filterset_fields = ["status", "source"]

    def get_queryset(self) -> QuerySet[Hold]:
        return Hold.objects.of(self.actor.organization).order_by("-pk")


class Reconcile(ApiView):
    requires = Permission.ADMINISTER

    @extend_schema(request=serializers.ReconciliationSerializer, responses=serializers.HoldSerializer)
    @idempotent
    def post(self, request: Request, pk: int) -> Response:
        """End an unknown hold at the number of results that its work really made. Any other hold is a 409."""
        get_object_or_404(Hold.objects.of(self.actor.organization), pk=pk)
        body = self.validated(serializers.ReconciliationSerializer)
        [hold] = reconcile(actor=self.actor, counts={pk: body["committed_results"]}, reason=body["reason"])
        return Response(serializers.HoldSerializer(hold, context={"request": request}).data)
