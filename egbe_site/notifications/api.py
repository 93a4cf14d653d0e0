from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from egbe_site.api.idempotency import idempotent
from egbe_site.api.views import ApiView, ListApiView
from egbe_site.notifications import serializers, webhooks
from egbe_site.notifications.models import Delivery, Webhook
from egbe_site.organizations.roles import Permission


class Webhooks(ListApiView[Webhook]):
    """List the organization's webhooks."""

    requires = Permission.ADMINISTER
    queryset = Webhook.objects.none()
    serializer_class = serializers.WebhookSerializer

    def get_queryset(self) -> QuerySet[Webhook]:
        return self.actor.organization.webhooks.order_by("-pk")

    @extend_schema(request=serializers.NewWebhookSerializer, responses={201: serializers.WebhookWithSecretSerializer})
    def post(self, request: Request) -> Response:
        """Add a webhook. Only this answer has its secret."""
        webhook = webhooks.create_webhook(actor=self.actor, **self.validated(serializers.NewWebhookSerializer))
        return Response(serializers.WebhookWithSecretSerializer(webhook).data, status=201)


class WebhookDetail(ApiView):
    requires = Permission.ADMINISTER

    @extend_schema(responses=serializers.WebhookSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Show a webhook."""
        return Response(serializers.WebhookSerializer(webhooks.find_webhook(self.actor, pk)).data)

    @extend_schema(request=serializers.WebhookChangeSerializer, responses=serializers.WebhookSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change, pause or resume a webhook."""
        changes = self.validated(serializers.WebhookChangeSerializer)
        webhook = webhooks.change_webhook(actor=self.actor, webhook_id=pk, **changes)
        return Response(serializers.WebhookSerializer(webhook).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete a webhook with its deliveries."""
        webhooks.delete_webhook(actor=self.actor, webhook_id=pk)
        return Response(status=204)


class Secret(ApiView):
    requires = Permission.ADMINISTER

    @extend_schema(request=None, responses=serializers.WebhookWithSecretSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Replace a webhook's secret. The old one signs nothing more."""
        webhook = webhooks.replace_secret(actor=self.actor, webhook_id=pk)
        return Response(serializers.WebhookWithSecretSerializer(webhook).data)


class SendTest(ApiView):
    requires = Permission.ADMINISTER

    @extend_schema(request=None, responses={202: serializers.DeliverySerializer})
    @idempotent
    def post(self, request: Request, pk: int) -> Response:
        """Queue a `webhook.test` message."""
        delivery = webhooks.send_test(actor=self.actor, webhook_id=pk)
        return Response(serializers.DeliverySerializer(delivery).data, status=202)


class Deliveries(ListApiView[Delivery]):
    """A webhook's delivery log."""

    requires = Permission.ADMINISTER
    queryset = Delivery.objects.none()
    serializer_class = serializers.DeliverySerializer

    def get_queryset(self) -> QuerySet[Delivery]:
        return webhooks.find_webhook(self.actor, self.kwargs["pk"]).deliveries.order_by("-pk")


class SendAgain(ApiView):
    requires = Permission.ADMINISTER

    @extend_schema(request=None, responses={202: serializers.DeliverySerializer})
    @idempotent
    def post(self, request: Request, pk: int, delivery: int) -> Response:
        """Send a delivery's message again, with the same `webhook-id`."""
        again = webhooks.send_again(actor=self.actor, webhook_id=pk, delivery_id=delivery)
        return Response(serializers.DeliverySerializer(again).data, status=202)
