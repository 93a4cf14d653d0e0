"""Hands a pushed bundle's budgets and routes to the apps below, which cannot read a bundle."""

from budgets.spend.stored_budgets import make_current
from gates.engine.kind import Bundle
from gates.engine.kinds.cost import CostGate
from gates.engine.kinds.routing import RoutingGate
from gates.suites.models import BundleVersion


def store_budgets(version: BundleVersion, bundle: Bundle) -> None:
    cost, routing = bundle.gate_of(CostGate), bundle.gate_of(RoutingGate)
    make_current(
        project=version.project,
        bundle_version=version.number,
        budgets=cost.file if cost else None,
        routing=routing.file if routing else None,
    )
