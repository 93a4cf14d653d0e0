import re

from django.conf import settings
from django.core import checks


def check_link_settings(**_: object) -> list[checks.CheckMessage]:
    hint = "Set EGBE_PUBLIC_URL to the scheme and host that users see, with no path: https://gates.example.com"
    if settings.PUBLIC_URL and not re.fullmatch(r"https?://[^/?#@\s]+", settings.PUBLIC_URL):
        return [checks.Error(f"EGBE_PUBLIC_URL is {settings.PUBLIC_URL}.", hint=hint, id="members.E001")]
    if settings.EMAIL_URL and not settings.PUBLIC_URL:
        return [checks.Error("EMAIL_URL is set, but emails have no address to link to.", hint=hint, id="members.E002")]
    return []
