"""What the OpenAPI file says of every route without being told: its key, its permission and its errors."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers

from egbe_site.api.serializers import Serializer
from egbe_site.errors import ServiceError
from egbe_site.organizations.access import declared_permission

ERROR_CODES = [error.code for error in ServiceError.__subclasses__()] + [ServiceError.code]


class ErrorSerializer(Serializer):
    code = serializers.CharField(help_text=f"One of {', '.join(dict.fromkeys(ERROR_CODES))}.")
    message = serializers.CharField()
    details = serializers.DictField()
    request_id = serializers.CharField()


class ErrorEnvelopeSerializer(Serializer):
    error = ErrorSerializer()


class ApiKeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "egbe_site.api.authentication.ApiKeyAuthentication"
    name = "apiKey"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class RouteSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        # The generator learns a route's model from `get_queryset()`, which here needs an actor that it does not have.
        serializer_class = getattr(self.view, "serializer_class", None)
        if model := getattr(getattr(serializer_class, "Meta", None), "model", None):
            vars(self.view)["queryset"] = model.objects.none()
        return super().get_operation(*args, **kwargs)

    def get_description(self) -> str:  # type: ignore[override]
        """Use the route's own docstring, never that of a base class, and add who may call it."""
        handler = getattr(self.view, self.method.lower())
        paragraphs = [handler.__doc__ or type(self.view).__doc__]
        if permission := declared_permission(self.view, self.method):
            paragraphs.append(f"Roles: {', '.join(permission.roles)}. Scope: {permission.scope or 'any'}.")
        return "\n\n".join(filter(None, paragraphs))

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        responses: dict[str, Any] = super()._get_response_bodies(direction)
        for status, description in {"4XX": "The request was refused.", "5XX": "The server failed."}.items():
            envelope = OpenApiResponse(ErrorEnvelopeSerializer, description)
            responses[status] = self._get_response_for_code(envelope, status)  # type: ignore[no-untyped-call]
        return responses

    def _is_list_view(self, serializer: Any = None) -> bool:
        return serializer is not ErrorEnvelopeSerializer and super()._is_list_view(serializer)
