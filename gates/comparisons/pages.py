"""What a comparison's page shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import QueryDict

from gates.comparisons.charts import SUITES_CHARTED, rates_chart
from gates.comparisons.services import Compared
from gates.engine.comparison.comparing import Comparison, Conclusion, Shift
from gates.engine.comparison.pairing import Pair
from gates.engine.comparison.wording import CONCLUSIONS, SHIFTS, summary
from gates.runs.models import Result

CASES_PER_PAGE = 50
SUITES_LISTED = 100


class Tab(NamedTuple):
    shift: Shift
    label: str
    cases: int
    is_current: bool


def page_context(compared: Compared, query: QueryDict) -> dict[str, Any]:
    comparison = compared.comparison
    filled = [shift for shift, pairs in comparison.cases.items() if pairs]
    shown = next((shift for shift in filled if shift == query.get("show")), next(iter(filled), Shift.NEWLY_FAILING))
    page = Paginator(comparison.cases[shown], CASES_PER_PAGE).get_page(query.get("page"))
    status, title = _headline(comparison)
    return {
        "compared": compared,
        "figures": comparison.overall,
        "headline": {"status": status, "title": title, "summary": summary(comparison)},
        "tabs": [Tab(shift, SHIFTS[shift], len(comparison.cases[shift]), shift == shown) for shift in filled],
        "page": page,
        "rows": _with_reasons(list(page)),
        "suites": list(comparison.suites.items())[:SUITES_LISTED],
        "suite_count": len(comparison.suites),
        "suites_charted": SUITES_CHARTED,
        "chart": rates_chart(compared),
        "is_active": compared.before.is_active or compared.after.is_active,
    }


def _headline(comparison: Comparison) -> tuple[str, str]:
    """Only a gain with no loss is green: in a suite that allows no failure, one is enough to block."""
    figures = comparison.overall
    if broke := figures.newly_failing:
        title = f"{broke:,} case{' is' if broke == 1 else 's are'} newly failing"
        return "failed" if figures.conclusion == Conclusion.WORSE else "error", title
    if figures.conclusion == Conclusion.UNKNOWN:
        return "unknown", "Nothing to compare"
    status = "passed" if figures.conclusion == Conclusion.BETTER else "finished"
    return status, CONCLUSIONS[Conclusion.BETTER] if status == "passed" else "No case went from passing to failing"


def _with_reasons(pairs: Sequence[Pair]) -> list[tuple[Pair, str]]:
    """Each case with the first reason why it fails, or else why it failed."""
    faulty = [
        next((side for side in (pair.after, pair.before) if side and side.passed is False), None) for pair in pairs
    ]
    results = Result.objects.filter(pk__in=[side.result_id for side in faulty if side])
    first = {pk: reasons[0] for pk, reasons in results.values_list("pk", "reasons") if reasons}
    return [
        (pair, first.get(side.result_id or 0, "") if side else "") for pair, side in zip(pairs, faulty, strict=True)
    ]
