from django.conf import settings
from django.http import HttpRequest


def absolute_url(request: HttpRequest, path: str) -> str:
    """Return a link to hand out: under `EGBE_PUBLIC_URL`, or else at the address that the request came to."""
    return request.build_absolute_uri(settings.PUBLIC_URL + path)
