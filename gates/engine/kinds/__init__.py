"""The table of gate kinds. A kind's module is imported when a bundle first names it."""

from pkgutil import resolve_name
from typing import Any, cast

from gates.engine.kind import Gate

KINDS = {
    "behavior": "gates.engine.kinds.behavior:BehaviorGate",
    "safety": "gates.engine.kinds.safety:SafetyGate",
    "consistency": "gates.engine.kinds.consistency:ConsistencyGate",
    "grounding": "gates.engine.kinds.grounding:GroundingGate",
    "cost": "gates.engine.kinds.cost:CostGate",
    "routing": "gates.engine.kinds.routing:RoutingGate",
    "readiness": "gates.engine.kinds.readiness:ReadinessGate",
    "results": "gates.engine.kinds.results:ResultsGate",
    "judge": "gates.engine.kinds.judge:JudgeGate",
}


def gate_class(kind: str) -> type[Gate[Any, Any]]:
    return cast("type[Gate[Any, Any]]", resolve_name(KINDS[kind]))
