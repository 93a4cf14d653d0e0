from egbe_site.ui.charts import RATE, Limit, LineChart, Series
from gates.dashboard.trends import Trend


def trend_chart(trend: Trend) -> LineChart:
    minimums = [point.row.report.minimum_pass_rate if point.row else None for point in trend.points]
    return LineChart(
        label_title="Release",
        labels=[point.release.name for point in trend.points],
        value_title="Pass rate",
        series=[Series(trend.suite.name, [point.rate for point in trend.points])],
        limit=Limit("Minimum", minimums, is_minimum=True),
        unit=RATE,
    )
