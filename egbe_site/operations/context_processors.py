from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from egbe_site.operations import health


def worker(request: HttpRequest) -> dict[str, object]:
    """Lazy, so that only a template that reads `worker_alive` costs a query."""
    return {"worker_alive": SimpleLazyObject(health.worker_alive)}
