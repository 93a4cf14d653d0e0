"""Token budgets at a glance, from the figures of a release's cost gate."""

from dataclasses import dataclass
from typing import Any

from gates.engine.kinds.cost import CostGate
from gates.releases.verdicts import Verdict
from gates.runs.standings import Standing


@dataclass(frozen=True)
class TierUse:
    tier: str
    p95: int | None
    budget: int

    @property
    def is_over(self) -> bool:
        return self.p95 is not None and self.p95 > self.budget


@dataclass(frozen=True)
class Budgets:
    standing: Standing

    @property
    def figures(self) -> dict[str, Any]:
        """Empty until the gate has been evaluated."""
        return self.standing.report.figures if self.standing.report else {}

    @property
    def tiers(self) -> list[TierUse]:
        measured = self.figures.get("p95Tokens", {})
        tiers = self.standing.gate.definition.file.tiers
        return [TierUse(tier.id, measured.get(tier.id), tier.max_tokens) for tier in tiers]


def budgets_of(verdict: Verdict) -> Budgets | None:
    return next((Budgets(each) for each in verdict.standings if each.gate.kind == CostGate.kind), None)
