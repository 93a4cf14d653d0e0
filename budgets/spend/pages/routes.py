"""Each tier's route, beside its quality bar."""

from dataclasses import dataclass
from fractions import Fraction

from budgets.spend.models import Budget
from budgets.tiers.fields import WHOLE_BPS
from budgets.tiers.routing import Model


@dataclass(frozen=True)
class RouteRow:
    """`fitting` is the smallest model that meets the bar, which `selected` should be."""

    tier: str
    selected: Model
    fitting: Model | None
    quality_bar: str
    minimum: Fraction
    quality: Fraction | None


def route_rows(budget: Budget | None) -> list[RouteRow]:
    if budget is None or (routing := budget.routing) is None:
        return []
    names = {tier.id: tier.name for tier in budget.budgets.tiers} if budget.budgets else {}
    selected = routing.selected_models()
    return [
        RouteRow(
            tier=names.get(route.tier, route.tier),
            selected=selected[route.tier],
            fitting=routing.route(route),
            quality_bar=route.quality_bar,
            minimum=Fraction(route.minimum_quality_bps, WHOLE_BPS),
            quality=next(
                (Fraction(each.quality_bps, WHOLE_BPS) for each in route.candidates if each.model == route.selected),
                None,
            ),
        )
        for route in routing.tiers
    ]
