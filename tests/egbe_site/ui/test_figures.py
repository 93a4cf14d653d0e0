from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

import pytest
from django.template import Context, Template


def written(name, **context):
    return Template("{% load ui %}{{ value|" + name + " }}").render(Context(context))


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("number", 96_000_000, "96,000,000"),
        ("number", 0, "0"),
        ("number", 1234.567, "1,234.57"),
        ("number", 0.00042, "0.00042"),
        ("percent", Fraction(999_999, 1_000_000), "99.99%"),
        ("percent", 0, "0%"),
        ("usd", 1_212_500_000, "$1,212.50"),
        ("usd", 42, "$0.000042"),
        ("usd", -500_000, "-$0.50"),
        ("usd", 0, "$0.00"),
        ("duration", 0.84, "840 ms"),
        ("duration", 0.9999, "1 s"),
        ("duration", 4.23, "4.2 s"),
        ("duration", 59.99, "1 min 0 s"),
        ("duration", timedelta(hours=26, minutes=5), "26 h 5 min"),
    ],
)
def test_each_kind_of_figure_is_written_one_way(name, value, text):
    assert written(name, value=value) == text


@pytest.mark.parametrize("name", ["number", "percent", "usd", "duration", "when", "timestamp", "short_id"])
def test_an_unknown_figure_never_reads_as_zero(name):
    assert written(name, value=None) == written(name) == "—"


@pytest.mark.parametrize(
    ("offset", "text"),
    [(timedelta(), "just now"), (-timedelta(minutes=200), "3\xa0hours ago"), (timedelta(hours=60), "in 2\xa0days")],
)
def test_a_time_is_relative_to_now(offset, text):
    assert f">{text}</time>" in written("when", value=datetime.now(UTC) + offset)


def test_a_time_carries_its_utc_value():
    moment = datetime(2020, 3, 1, 10, 30, tzinfo=timezone(timedelta(hours=1)))
    assert 'datetime="2020-03-01T09:30:00+00:00" title="2020-03-01 09:30:00 UTC"' in written("when", value=moment)


def test_only_a_commit_hash_is_shortened():
    assert ">9f2c1e7</code>" in written("short_id", value="9f2c1e7" + "0" * 33)
    assert ">20260301093000</code>" in written("short_id", value="20260301093000")
    assert "<b>" not in written("short_id", value="<b>")


def test_any_answer_can_be_shown_as_json():
    shown = written("pretty_json", value=["<b>ẹ", "\ud800\0", float("nan")])
    assert shown == "[\n  &quot;&lt;b&gt;ẹ&quot;,\n  &quot;��&quot;,\n  &quot;NaN&quot;\n]"
