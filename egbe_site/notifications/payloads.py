"""The body of a webhook: the Standard Webhooks fields, and a `text` that Slack shows."""

import html
import json
from typing import Any

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from egbe_site.formats.storable import storable
from egbe_site.organizations.models import Organization


def public_link(path: str) -> str | None:
    """Return where a reader outside this site finds `path`, if the operator has said what the site is called."""
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL and path else None


def payload(organization: Organization, event: str, *, text: str, data: dict[str, Any], link: str) -> dict[str, Any]:
    url = public_link(link)
    body = {
        "type": event,
        "timestamp": timezone.now(),
        "organization": organization.slug,
        "text": _for_slack(text) + (f" <{_for_slack(url)}|Open>" if url else ""),
        "url": url,
        "data": data,
    }
    as_stored: dict[str, Any] = storable(json.loads(json.dumps(body, cls=DjangoJSONEncoder)))
    return as_stored


def _for_slack(text: str) -> str:
    """Escape &, < and >, so that a release named <!channel> calls nobody."""
    return html.escape(text, quote=False)
