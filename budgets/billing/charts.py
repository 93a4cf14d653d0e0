from datetime import timedelta
from itertools import accumulate

from budgets.results.usage import Summary
from egbe_site.ui.charts import ColumnChart, Limit, Series


def usage_chart(summary: Summary) -> ColumnChart:
    """The month's running total up to today, and from there the forecast, which ends where the cap would end it."""
    month, daily = summary.month, summary.daily
    length = (month.resets_at - month.starts_at).days
    ahead = range(1, length - len(daily) + 1)
    blank = [None] * len(ahead)
    forecast = [month.used + min(round(summary.pace * days), month.remaining) for days in ahead]
    days = [month.period + timedelta(day) for day in range(length)] if month.used else []
    return ColumnChart(
        label_title="Day (UTC)",
        labels=[f"{day.day} {day:%b}" for day in days],
        value_title="Results this month",
        series=[
            Series("Used before that day", [0, *accumulate(daily[:-1]), *blank]),
            Series("Used that day", [*daily, *blank]),
            Series("Forecast", [*[None] * len(daily), *forecast]),
        ],
        limit=Limit("Cap", month.budget.limit),
    )
