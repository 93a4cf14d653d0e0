from collections.abc import Sequence
from dataclasses import dataclass

import plotly.graph_objects as go

from egbe_site.ui.charts import RATE, BarChart, Limit, Series
from gates.comparisons.services import Compared
from gates.engine.case_gate import CaseGate
from gates.engine.comparison.comparing import Rate
from gates.engine.kind import Bundle
from gates.engine.kinds.results import ResultsGate

SUITES_CHARTED = 12


@dataclass(frozen=True, kw_only=True)
class IntervalChart(BarChart):
    """Rates, each with its interval as a whisker. Colour tells the sides apart, so a breach is only hatched."""

    rates: Sequence[Sequence[Rate]]  # For each series.

    def _trace(self, series: Series, index: int) -> go.Bar:
        below, above = zip(*map(_reach, self.rates[index]), strict=True)
        whiskers = {"array": above, "arrayminus": below, "color": "var(--ink)", "thickness": 1, "width": 3}
        return super()._trace(series, index).update(error_x=whiskers, marker_color=f"var(--series-{index + 1})")


def rates_chart(compared: Compared) -> IntervalChart:
    suites = dict(list(compared.comparison.suites.items())[:SUITES_CHARTED])
    rates = {"Before": [each.before for each in suites.values()], "After": [each.after for each in suites.values()]}
    minimums = _minimums(compared.after.version.bundle)
    return IntervalChart(
        label_title="Suite",
        labels=[suite for _, suite in suites],
        value_title="Pass rate",
        series=[Series(name, [rate.value for rate in side]) for name, side in rates.items()],
        rates=list(rates.values()),
        limit=Limit("Minimum", [minimums.get(home) for home in suites], is_minimum=True),
        unit=RATE,
    )


def _reach(rate: Rate) -> tuple[float, float]:
    if rate.value is None or rate.interval is None:
        return 0, 0
    low, high = rate.interval
    return rate.value - low, high - rate.value


def _minimums(bundle: Bundle) -> dict[tuple[str, str], float]:
    own = {(gate.id, suite.id): suite.required_rate for gate in bundle.gates_of(CaseGate) for suite in gate.file.suites}
    return own | {(gate.id, gate.id): gate.options.minimum_pass_rate for gate in bundle.gates_of(ResultsGate)}
