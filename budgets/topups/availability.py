"""Whether this install takes payments. pympp and stripe are an optional extra, so nothing here imports them."""

from importlib.util import find_spec

from django.conf import settings

from budgets.topups.models import Method
from egbe_site.errors import ServiceUnavailable


def has_payments_extra() -> bool:
    return all(find_spec(package) for package in ("mpp", "pytempo", "stripe"))


def offered_methods() -> list[Method]:
    """None at all while top-ups are off."""
    if not (settings.STRIPE_SECRET_KEY and settings.STRIPE_NETWORK_ID and has_payments_extra()):
        return []
    return [Method.STRIPE, Method.TEMPO] if settings.TEMPO_RECIPIENT else [Method.STRIPE]


def require_payments() -> None:
    if not offered_methods():
        raise ServiceUnavailable(
            "Top-ups are off on this server. Its operator turns them on by installing the `payments` extra, and "
            "setting STRIPE_SECRET_KEY and STRIPE_NETWORK_ID."
        )
