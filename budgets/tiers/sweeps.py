"""The worst case again, at other paces and with other populations."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import Any

from budgets.tiers.fields import WHOLE_BPS
from budgets.tiers.routing import RoutingPolicy, estimate
from budgets.tiers.token_budgets import TokenBudgets
from budgets.tiers.worst_case import uncapped_hour, worst_case

_PACES = range(WHOLE_BPS, 0, -1000)
_POPULATION_STEPS = 12


def simulate(
    budgets: TokenBudgets, population: Mapping[str, int], routing: RoutingPolicy | None, pace: int | None
) -> dict[str, Any]:
    """The worst case's own figures, with `paceSweep` and `populationSweep`."""
    paces = sorted({*_PACES, pace or WHOLE_BPS}, reverse=True) if budgets.solo_world_cap else []
    return worst_case(budgets, population, routing, pace=pace).figures() | {
        "paceSweep": [
            {"multiplierBps": each, **worst_case(budgets, population, routing, pace=each).figures()} for each in paces
        ],
        "populationSweep": [
            {
                "agents": sum(scaled.values()),
                "uncappedMicroUsdPerHour": estimate(uncapped_hour(budgets, scaled) or {}, routing).total,
                **worst_case(budgets, scaled, routing, pace=pace).figures(),
            }
            for scaled in _populations(budgets, population, pace)
        ],
    }


def _populations(budgets: TokenBudgets, population: Mapping[str, int], pace: int | None) -> list[dict[str, int]]:
    """The same mix of tiers, from nobody to well past the size at which the first tier alone fills the cap.

    Until then the bill can still change, as a higher tier takes tokens from a lower one.
    """
    demand = uncapped_hour(budgets, population) or {}
    first = next((demand[tier.id] for tier in budgets.tiers if demand.get(tier.id)), None)
    if first is None:
        return []
    filling = Fraction(budgets.effective_cap(pace) or 0, first)
    largest = max(3, ceil(2 * filling))
    return [
        {tier_id: ceil(Fraction(agents * largest * step, _POPULATION_STEPS)) for tier_id, agents in population.items()}
        for step in range(_POPULATION_STEPS + 1)
    ]
