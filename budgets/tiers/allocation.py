"""Who gets tokens when a world asks for more than it may have."""

from collections.abc import Sequence
from dataclasses import dataclass

from budgets.tiers.token_budgets import TokenBudgets


@dataclass(frozen=True, slots=True)
class Request:
    """`units` lets one request stand for many alike, each of `requested_tokens`, at the cost of one."""

    id: str
    tier: str
    requested_tokens: int
    units: int = 1


@dataclass(frozen=True, slots=True)
class Grant:
    request: Request
    tier_capped_tokens: int
    allowed_tokens: int

    @property
    def deferred_tokens(self) -> int:
        return self.tier_capped_tokens - self.allowed_tokens

    @property
    def over_tier_budget(self) -> bool:
        return self.tier_capped_tokens < self.request.requested_tokens * self.request.units

    @property
    def blocked_by_solo_world_cap(self) -> bool:
        return self.deferred_tokens > 0


@dataclass(frozen=True, slots=True)
class Allocation:
    effective_cap_tokens: int | None
    grants: Sequence[Grant]

    @property
    def allowed_tokens(self) -> int:
        return sum(grant.allowed_tokens for grant in self.grants)

    @property
    def deferred_tokens(self) -> int:
        return sum(grant.deferred_tokens for grant in self.grants)


def allocate(
    budgets: TokenBudgets, requests: Sequence[Request], *, pace: int | None = None, used_tokens: int = 0
) -> Allocation:
    """Clamp each request to its tier, then serve by priority until the cap is spent. Grants keep the input's order."""
    tiers = budgets.tiers_by_id
    priority = {tier_id: rank for rank, tier_id in enumerate(tiers)}
    cap = budgets.effective_cap(pace)
    left = None if cap is None else max(cap - used_tokens, 0)

    grants = {}
    for index, request in sorted(enumerate(requests), key=lambda numbered: priority[numbered[1].tier]):
        tier = tiers[request.tier]
        allowed = capped = min(request.requested_tokens, tier.max_tokens) * request.units
        if left is not None and tier.draws_on_cap:
            allowed = min(capped, left)
            left -= allowed
        grants[index] = Grant(request, capped, allowed)
    return Allocation(cap, [grants[index] for index in range(len(requests))])
