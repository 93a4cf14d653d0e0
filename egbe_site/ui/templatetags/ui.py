"""Tags that the shared components are built from, and the one way to write each kind of figure."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.template import Context
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince, timeuntil
from django_cotton.templatetags import Attrs

from egbe_site.formats import rates
from egbe_site.formats.storable import storable
from egbe_site.ui import navigation, statuses

register = template.Library()
register.simple_tag(statuses.status_look)
register.simple_tag(statuses.rate_look)

MISSING = "—"
# What a template holds for an unknown value: None, or "" when the variable is not there at all.
ABSENT = (None, "")


@register.simple_tag(takes_context=True, name="navigation")
def navigation_links(context: Context, section: str) -> dict[str, Any]:
    request = context["request"]
    organization = request.actor.organization
    memberships = request.user.memberships.select_related("organization").order_by("organization__name")
    return {
        "organization": organization,
        "items": navigation.item_links(organization.slug, section),
        "tabs": navigation.tab_links(organization.slug, section),
        "organizations": [
            navigation.Link(each.name, navigation.home_url(each.slug), each == organization)
            for each in (membership.organization for membership in memberships)
        ],
    }


@register.filter
def html_attributes(attrs: Attrs) -> str:
    """A component's remaining attributes. Cotton's own `{{ attrs }}` quotes values but does not escape them."""
    return flatatt(attrs.attrs_dict())


@register.simple_tag
def bar_length(part: Fraction | float | None, whole: float = 1) -> str:
    share = float(part) / whole if part and whole else 0
    return f"{min(max(share, 0), 1):.2%}"


@register.filter
def number(value: float | None) -> str:
    if value is None or value in ABSENT:
        return MISSING
    exact = Decimal(str(value))
    return f"{exact:,.2f}".rstrip("0").rstrip(".")


@register.filter
def percent(rate: Fraction | float | None) -> str:
    return MISSING if rate is None or rate in ABSENT else rates.percent(rate)


@register.filter
def usd(micro_usd: int | None) -> str:
    """Every digit is kept, so that a small cost never reads as free."""
    if micro_usd is None or micro_usd in ABSENT:
        return MISSING
    dollars, micros = divmod(abs(micro_usd), 1_000_000)
    decimals = f"{micros:06}".rstrip("0").ljust(2, "0")
    return f"{'-' if micro_usd < 0 else ''}${dollars:,}.{decimals}"


@register.filter
def duration(value: timedelta | float | None) -> str:
    """A timedelta or a number of seconds, in its two largest units."""
    if value is None or value in ABSENT:
        return MISSING
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if round(seconds, 3) < 1:
        return f"{seconds * 1000:.0f} ms"
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {seconds} s"


@register.filter
def when(moment: datetime | None) -> str:
    if not moment:
        return MISSING
    now = timezone.now()
    if abs(now - moment) < timedelta(minutes=1):
        return _time_element(moment, "just now")
    if moment > now:
        return _time_element(moment, f"in {timeuntil(moment, now, depth=1)}")
    return _time_element(moment, f"{timesince(moment, now, depth=1)} ago")


@register.filter
def timestamp(moment: datetime | None) -> str:
    return _time_element(moment, _in_utc(moment)) if moment else MISSING


def _time_element(moment: datetime, text: str) -> str:
    machine_readable = moment.astimezone(UTC).isoformat(timespec="seconds")
    return format_html('<time datetime="{}" title="{}">{}</time>', machine_readable, _in_utc(moment), text)


def _in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


@register.filter
def pretty_json(value: object) -> str:
    return json.dumps(storable(value), indent=2, ensure_ascii=False, default=str)


@register.filter
def short_id(candidate: str | None) -> str:
    """A commit hash is cut to seven characters. Any other build id stays whole, as its end may be what differs."""
    if not candidate:
        return MISSING
    is_hash = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", candidate)
    return format_html('<code title="{}">{}</code>', candidate, candidate[:7] if is_hash else candidate)
