"""A comparison as JSON, the same in the API and in a local report."""

from gates.engine.comparison.comparing import Comparison, Figures, Rate
from gates.engine.comparison.pairing import Pair
from gates.engine.comparison.wording import summary
from gates.engine.rendering.json_report import Json


def comparison_json(comparison: Comparison, window: slice = slice(None)) -> Json:
    """`window` cuts each list of cases. The counts are whole."""
    return {
        "summary": summary(comparison),
        **_figures(comparison.overall),
        "counts": {shift.value: len(pairs) for shift, pairs in comparison.cases.items()},
        **{shift.value: [_case(pair) for pair in pairs[window]] for shift, pairs in comparison.cases.items()},
        "suites": [
            {"gate": gate, "suite": suite, **_figures(each), "newlyFailing": each.newly_failing, "fixed": each.fixed}
            for (gate, suite), each in comparison.suites.items()
        ],
    }


def _figures(figures: Figures) -> Json:
    return {
        "conclusion": figures.conclusion.value,
        "pValue": figures.p_value,
        "paired": figures.paired,
        "before": _rate(figures.before),
        "after": _rate(figures.after),
    }


def _rate(rate: Rate) -> Json:
    value = None if rate.value is None else float(rate.value)
    return {"passed": rate.passed, "total": rate.total, "passRate": value, "interval": rate.interval}


def _case(pair: Pair) -> Json:
    case, before, after = pair
    return {
        "gate": case.gate,
        "suite": case.suite,
        "id": case.name,
        "before": before.status if before else None,
        "after": after.status if after else None,
    }
