"""Token budgets at a glance, from the figures of a release's cost gate."""

from dataclasses import dataclass
from typing import Any

from gates.engine.kinds.cost import CostGate
from gates.releases.verdicts import Verdict
from gates.runs.standings import Standing


@dataclass(frozen=True)
class Use:
    name: str
    tokens: int | None  # None where nothing was measured.
    budget: int

    @property
    def is_over(self) -> bool:
        return self.tokens is not None and self.tokens > self.budget


@dataclass(frozen=True)
class Budgets:
    standing: Standing

    @property
    def figures(self) -> dict[str, Any]:
        """Empty until the gate has been evaluated."""
        return self.standing.report.figures if self.standing.report else {}

    @property
    def uses(self) -> list[Use]:
        """Each tier's p95, then the peak hour of one world if there is a cap on it."""
        budgets, p95 = self.standing.gate.definition.file, self.figures.get("p95Tokens", {})
        uses = [Use(f"{tier.id} p95", p95.get(tier.id), tier.max_tokens) for tier in budgets.tiers]
        if (cap := budgets.effective_cap()) is not None:
            uses.append(Use("Peak hour", self.figures.get("peakWorldHourTokens"), cap))
        return uses


def budgets_of(verdict: Verdict) -> Budgets | None:
    return next((Budgets(each) for each in verdict.standings if each.gate.kind == CostGate.kind), None)
