from fractions import Fraction

import pytest
from django.conf import settings

from egbe_site.ui.charts import MICRO_USD, RATE, BarChart, ColumnChart, Limit, LineChart, Series


def chart(kind, values, limit, unit=RATE):
    labels = ["2.10"] * len(values)
    return kind(
        label_title="Release", labels=labels, value_title="Rate", series=[Series("a", values)], limit=limit, unit=unit
    )


@pytest.mark.parametrize("kind", [LineChart, ColumnChart, BarChart])
@pytest.mark.parametrize("values", [[], [None], [Fraction(2, 3), None, 1]])
def test_every_chart_has_axis_titles_and_its_limit_as_a_line(kind, values):
    figure = chart(kind, values, Limit("Minimum", 0.9, is_minimum=True)).figure()
    assert {figure["layout"][axis]["title"]["text"] for axis in ("xaxis", "yaxis")} == {"Release", "Rate"}
    assert (figure["data"][-1]["name"], figure["data"][-1]["mode"]) == ("Minimum", "lines")


def test_the_table_holds_each_value_beside_its_limit():
    rows = chart(BarChart, [Fraction(2, 3), None], Limit("Minimum", [0.9, 1])).rows
    assert rows == [("2.10", ["66.66%", "90%"]), ("2.10", ["—", "100%"])]


@pytest.mark.parametrize(("is_minimum", "crosses"), [(True, [0]), (False, [2])])
def test_a_value_past_the_limit_is_marked_by_shape_and_one_on_it_is_not(is_minimum, crosses):
    figure = chart(LineChart, [0.8, Fraction(9, 10), 1, None], Limit("Limit", 0.9, is_minimum)).figure()
    assert [index for index, symbol in enumerate(figure["data"][0]["marker"]["symbol"]) if symbol == "x"] == crosses


def test_money_is_plotted_in_dollars():
    columns, limit = chart(ColumnChart, [2_500_000], Limit("Budget", 3_000_000), MICRO_USD).figure()["data"]
    assert (columns["y"][0], limit["y"][0]) == (2.5, 3)


def test_plotly_is_served_compressed_and_cached_for_good(client):
    response = client.head(
        f"/static/{settings.PLOTLY_STATIC_PREFIX}/plotly.min.js", headers={"Accept-Encoding": "gzip"}
    )
    assert response["Content-Encoding"] == "gzip"
    assert "immutable" in response["Cache-Control"]
