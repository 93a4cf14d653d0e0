import re

from django.conf import settings
from django.core import checks

# It is TLS that vouches for the provider's answers, so only one on this machine may do without.
ISSUER = re.compile(r"(https://[^/?#@\s]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[^?#\s]*)?")


def check_link_settings(**_: object) -> list[checks.CheckMessage]:
    hint = "Set EGBE_PUBLIC_URL to the scheme and host that users see, with no path: https://gates.example.com"
    if settings.PUBLIC_URL and not re.fullmatch(r"https?://[^/?#@\s]+", settings.PUBLIC_URL):
        return [checks.Error(f"EGBE_PUBLIC_URL is {settings.PUBLIC_URL}.", hint=hint, id="members.E001")]
    if settings.EMAIL_URL and not settings.PUBLIC_URL:
        return [checks.Error("EMAIL_URL is set, but emails have no address to link to.", hint=hint, id="members.E002")]
    return []


def check_single_sign_on(**_: object) -> list[checks.CheckMessage]:
    given = (settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET)
    if any(given) and not all(given):
        hint = "Set all of EGBE_OIDC_ISSUER, EGBE_OIDC_CLIENT_ID and EGBE_OIDC_CLIENT_SECRET, or none."
        return [checks.Error("Single sign-on is half set up.", hint=hint, id="members.E003")]
    if settings.OIDC_ISSUER and not ISSUER.fullmatch(settings.OIDC_ISSUER):
        hint = "Set it to the provider's issuer, which starts with https://, such as https://accounts.google.com"
        return [checks.Error(f"EGBE_OIDC_ISSUER is {settings.OIDC_ISSUER}.", hint=hint, id="members.E004")]
    return []
