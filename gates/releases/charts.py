from collections import Counter
from collections.abc import Sequence

from egbe_site.ui.charts import RATE, BarChart, Limit, Series
from gates.releases.summaries import SuiteRow


def suites_chart(suites: Sequence[SuiteRow]) -> BarChart:
    uses = Counter(suite.report.id for suite in suites)
    return BarChart(
        label_title="Suite",
        labels=[
            suite.report.id if uses[suite.report.id] == 1 else f"{suite.report.id} ({suite.standing.gate})"
            for suite in suites
        ],
        value_title="Pass rate",
        series=[Series("Pass rate", [suite.rate for suite in suites])],
        limit=Limit("Minimum", [suite.report.minimum_pass_rate for suite in suites], is_minimum=True),
        unit=RATE,
    )
