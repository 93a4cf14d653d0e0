"""What each section of the Billing page shows. Its template in templates/billing/ has the same name."""

from typing import Any

from django.core.paginator import Paginator

from budgets.billing.charts import usage_chart
from budgets.results.cap import LIMIT_CHANGED, limit_changes
from budgets.results.models import MICRO_USD_PER_RESULT, Hold, HoldStatus, Month, Source
from budgets.results.usage import Summary, most_micro_usd, used_by
from egbe_site.organizations.models import Organization

HOLDS_PER_PAGE = 50
RECENT_CHANGES = 10
LARGEST_USERS = 8


def usage(summary: Summary) -> dict[str, Any]:
    return {"chart": usage_chart(summary), "pace": round(summary.pace) or float(summary.pace)}


def breakdown(month: Month) -> dict[str, list[tuple[str, str, int]]]:
    """For each way to divide the month's use, rows of a name, a note and a count."""
    keys = used_by(month, "api_key", "actor")
    return {
        "Source": [(Source(source).label, "", used) for source, used in used_by(month, "source")],
        "Project": _largest([(slug, "", used) for slug, used in used_by(month, "project__slug")]),
        "Key": _largest([(key or "No key", actor, used) for key, actor, used in keys]),
    }


def meaning(month: Month, limit: int) -> dict[str, int]:
    """What a cap of `limit` would allow and could cost."""
    return {
        "limit": limit,
        "used": month.used,
        "room": max(limit - month.used, 0),
        "this_month": most_micro_usd(month, limit),
        "later_months": max(limit - month.budget.allowance, 0) * MICRO_USD_PER_RESULT,
    }


def holds(organization: Organization, page_number: str | None) -> dict[str, Any]:
    unknown_first = Hold.objects.of(organization).open().order_by("-status", "pk")
    page = Paginator(unknown_first, HOLDS_PER_PAGE).get_page(page_number)
    return {"page": page, "unknown": [hold.pk for hold in page if hold.status == HoldStatus.UNKNOWN]}


def history(organization: Organization) -> dict[str, Any]:
    changes = list(limit_changes(organization)[: RECENT_CHANGES + 1])
    return {"changes": changes[:RECENT_CHANGES], "has_more": len(changes) > RECENT_CHANGES, "action": LIMIT_CHANGED}


def _largest(rows: list[tuple[str, str, int]]) -> list[tuple[str, str, int]]:
    if len(rows) <= LARGEST_USERS + 1:
        return rows
    rest = rows[LARGEST_USERS:]
    return [*rows[:LARGEST_USERS], (f"{len(rest):,} others", "", sum(used for *_, used in rest))]
