"""Measures logged calls with the code that measures a telemetry file."""

from django.db.models import QuerySet

from budgets.spend import models
from budgets.tiers.telemetry.measurement import Call, Measurement, measure
from budgets.tiers.token_budgets import TokenBudgets

CALLS_PER_FETCH = 5000


def measure_calls(calls: QuerySet[models.Call], budgets: TokenBudgets) -> Measurement:
    """The database sorts and streams them, so memory does not grow with the log."""
    rows = calls.order_by("world", "agent").values_list("call_id", "tier", "agent", "at", "tokens", "world", "game_day")
    streamed = (
        Call(f"callId {call_id}", tier, agent, at, tokens, None, world or None, game_day or None)
        for call_id, tier, agent, at, tokens, world, game_day in rows.iterator(CALLS_PER_FETCH)
    )
    return measure(budgets, streamed, sorted_by_agent=True)
