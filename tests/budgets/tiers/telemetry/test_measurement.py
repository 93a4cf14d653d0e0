from datetime import UTC, datetime, timedelta

import pytest

from budgets.tiers.telemetry.measurement import Call, Peak, measure
from tests.budgets.tiers.samples import BUDGETS

NINE = datetime(2026, 3, 14, 9, tzinfo=UTC)


def call(tier, tokens, *, second=0, agent="a", **more):
    return Call("here", tier, agent, NINE + timedelta(seconds=second), tokens, **more)


@pytest.mark.parametrize(("count", "rank"), [(1, 1), (19, 19), (20, 19), (21, 20), (100, 95), (101, 96)])
def test_p95_is_the_nearest_rank(count, rank):
    calls = (call("vac", tokens) for tokens in range(count, 0, -1))

    assert measure(BUDGETS, calls).usage == {"vac": (rank, count)}


def test_an_agents_calls_in_one_clock_minute_are_one_unit():
    calls = [
        call("clotho", 30, second=0),
        call("clotho", 1, second=60),
        call("clotho", 2, agent="b"),
        call("clotho", 3, world="elsewhere"),
        call("clotho", 40, second=59),
    ]

    assert measure(BUDGETS, calls).usage == {"clotho": (70, 4)}


def test_an_agents_calls_in_one_game_day_are_one_unit():
    calls = [
        call("atropos", 5, game_day="1"),
        call("atropos", 7, game_day="2"),
        call("atropos", 6, game_day="1", second=9_000),
    ]

    assert measure(BUDGETS, calls).usage == {"atropos": (11, 2)}


def test_a_repeated_call_id_counts_once_and_calls_without_one_all_count():
    calls = [call("clotho", 10, id="x"), call("clotho", 10, id="x"), call("clotho", 1), call("clotho", 1)]

    assert measure(BUDGETS, calls).usage == {"clotho": (12, 1)}


def test_the_peak_is_one_worlds_clock_hour_on_the_tiers_that_draw_on_the_cap():
    calls = [
        call("clotho", 50, world="east"),
        call("lachesis", 20, world="east", second=3_599),
        call("lachesis", 60, world="east", second=3_600),
        call("lachesis", 60, world="west"),
        call("vac", 1_000, world="west"),
    ]

    assert measure(BUDGETS, calls).peak == Peak(70, "east", NINE)


def test_one_fresh_call_does_not_make_old_telemetry_fresh():
    assert measure(BUDGETS, [call("vac", 1, second=10**6), call("vac", 1)]).measured_at == NINE
