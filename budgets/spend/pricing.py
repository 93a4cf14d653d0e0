"""What the current budgets say of a call: its tier, its cause, its model and that model's rate."""

from functools import cache
from typing import NamedTuple

from budgets.spend.models import Budget
from budgets.tiers.routing import Model
from budgets.tiers.telemetry.frames import MAX_ID_LENGTH
from budgets.tiers.telemetry.measurement import TierSpellings


class Terms(NamedTuple):
    """Without a `model` the call is unpriced."""

    tier: str
    cause: str
    model_ref: str
    model: Model | None


class Pricing:
    def __init__(self, budget: Budget | None) -> None:
        budgets, routing = (budget.budgets, budget.routing) if budget else (None, None)
        self._tiers = TierSpellings(budgets) if budgets else None
        self._routes = routing.selected_models() if routing else {}
        models = routing.models if routing else []
        self._models = {name.casefold(): each for each in models for name in (each.model_ref, each.id) if name}
        self.terms = cache(self._terms)

    def _terms(self, tier_name: str, model_name: str) -> Terms:
        """A model that the routing file does not know never takes the rate of its tier's route."""
        tier = self._tiers[tier_name] if self._tiers is not None else None
        tier_id = tier.id if tier else tier_name
        model = self._models.get(model_name.casefold()) if model_name else self._routes.get(tier_id)
        cause = (tier.cause or "")[:MAX_ID_LENGTH] if tier else ""
        return Terms(tier_id, cause, (model.model_ref or model.id) if model else model_name, model)
