"""`Idempotency-Key`: a client that never heard the answer can send its request again, and the work is done once."""

import hashlib
import json
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import QueryDict
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.status import is_success
from rest_framework.utils.encoders import JSONEncoder

from egbe_site.api.authentication import actor_of
from egbe_site.api.models import IdempotentRequest
from egbe_site.errors import Conflict, Invalid

Handler = TypeVar("Handler", bound=Callable[..., Response])

MAX_KEY_LENGTH = 255
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    description="Repeating a request with the same key gives the first answer again, and starts nothing more.",
)


def idempotent(handler: Handler) -> Handler:
    """Decorate a route's `post`. All of it runs in one transaction; if part of it is slow, use `answer_once`."""

    @wraps(handler)
    def post(view: Any, request: Request, *args: Any, **kwargs: Any) -> Response:
        return answer_once(request, lambda: handler(view, request, *args, **kwargs))

    return cast(Handler, extend_schema(parameters=[IDEMPOTENCY_KEY])(post))


def earlier_answer(request: Request) -> Response | None:
    """Ask before the slow part of a route, which might by now refuse what it once accepted."""
    if (key := _key(request)) is None:
        return None
    record = IdempotentRequest.objects.filter(organization=actor_of(request).organization, key=key).first()
    return _replay(record, _fingerprint(request)) if record else None


def answer_once(request: Request, work: Callable[[], Response]) -> Response:
    """Do the work, unless this request's key has an answer already. Only a success uses the key up."""
    if (key := _key(request)) is None:
        return work()
    fingerprint = _fingerprint(request)  # Reads the body, which a transaction should not wait for.

    with transaction.atomic():
        # A twin that arrives now waits on the unique index, and then finds our answer or, if we failed, no row.
        record, is_first = IdempotentRequest.objects.get_or_create(
            organization=actor_of(request).organization, key=key, defaults={"fingerprint": fingerprint}
        )
        if not is_first:
            return _replay(record, fingerprint)

        response = work()
        if is_success(response.status_code):
            record.status, record.body = response.status_code, json.dumps(response.data, cls=JSONEncoder)
            record.save(update_fields=["status", "body"])
        else:
            transaction.set_rollback(True)
        return response


def _key(request: Request) -> str | None:
    key = request.headers.get(IDEMPOTENCY_KEY.name)
    if key is not None and not (0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()):
        raise Invalid(f"An Idempotency-Key has 1 to {MAX_KEY_LENGTH} printable characters.")
    return key


def _replay(record: IdempotentRequest, fingerprint: str) -> Response:
    if record.fingerprint != fingerprint:
        raise Conflict("This Idempotency-Key was used for a different request. Send a new key.")
    return Response(json.loads(record.body), record.status, headers={"Idempotent-Replayed": "true"})


def _fingerprint(request: Request) -> str:
    """Hash what the request means: the order of keys, spacing and multipart boundaries do not count."""
    body = dict(request.data.lists()) if isinstance(request.data, QueryDict) else request.data
    meaning = json.dumps([request.method, request.get_full_path(), body], sort_keys=True, default=_file_digest)
    return hashlib.sha256(meaning.encode()).hexdigest()


def _file_digest(upload: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in upload.chunks():
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()
