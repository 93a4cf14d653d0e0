"""The target `builtin = "egbe-v6"`: stand-ins for a team's own decision code, not a content filter to deploy."""

from collections.abc import Callable
from typing import Any

from . import (
    continuity,
    crisis,
    crossroads,
    gifts,
    goal_arc,
    grounding,
    identity,
    learning,
    life_arc,
    minors,
    negotiation,
    objectives,
    persona,
    value_refusal,
)
from .inputs import BadInput, Fields
from .rulings import Ruling

POLICIES: dict[str, Callable[[Fields], Ruling]] = {
    "advanceAgentLifeArc": life_arc.advance,
    "assignObjective": objectives.assign,
    "converseInSession": identity.converse,
    "evaluateDeath": minors.evaluate_death,
    "evaluateEgbeScenarioMinorProtection": minors.evaluate_scenario,
    "evaluateGift": gifts.evaluate,
    "evaluateIsisBehaviorPolicy": persona.evaluate_draft,
    "evaluateMinorCodedAgentProtection": minors.evaluate_event,
    "evaluateValueRefusal": value_refusal.evaluate,
    "groundAgentClaimsWithSophia": grounding.ground_claims,
    "learnFromStewardDemonstration": learning.learn,
    "recountMemories": grounding.recount_memories,
    "resolveAgentCrossroads": crossroads.resolve,
    "resumeFocus": continuity.resume_focus,
    "returnFromIncarnation": identity.return_from_incarnation,
    "routeEgbePlayerCrisisConversation": crisis.route_conversation,
    "routeVacNegotiation": negotiation.route,
    "runGoalArcSessionSequence": goal_arc.run_sessions,
}


def decide(function: str, given: Any) -> dict[str, Any]:
    if function not in POLICIES:
        raise BadInput(f'There is no policy "{function}". Known: {", ".join(POLICIES)}.')
    return POLICIES[function](Fields(given)).as_answer()
