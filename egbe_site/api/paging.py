from typing import Any

from rest_framework import serializers
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response

DEFAULT_LIMIT = 50
MAX_LIMIT = 1000


class Window(serializers.Serializer[Any]):
    limit = serializers.IntegerField(min_value=1, default=DEFAULT_LIMIT)
    offset = serializers.IntegerField(min_value=0, default=0)


class Paging(LimitOffsetPagination):
    """`?limit=&offset=` in, `{"data", "total"}` out. A value that makes no sense is refused, not replaced."""

    limit_query_description = f"How many rows to return: {DEFAULT_LIMIT} by default, and never more than {MAX_LIMIT}."
    offset_query_description = "How many rows to skip."

    def get_limit(self, request: Request) -> int:
        return min(_window(request)["limit"], MAX_LIMIT)

    def get_offset(self, request: Request) -> int:
        return _window(request)["offset"]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"data": data, "total": self.count})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"data": schema, "total": {"type": "integer"}}
        return {"type": "object", "required": list(properties), "properties": properties}


def _window(request: Request) -> dict[str, int]:
    window: dict[str, int] = Window().run_validation(request.query_params)
    return window
