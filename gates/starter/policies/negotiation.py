"""How an agent answers a request that Vac has parsed from its steward's words."""

from .inputs import Fields
from .rulings import Reason, Ruling
from .values import objections

MINIMUM_CONFIDENCE_PERCENT = 60


def route(given: Fields) -> Ruling:
    agent, request = given.part("agent"), given.part("request")
    energy, effort = agent.count("energy"), request.count("effort")

    # First, so that a garbled request for something forbidden is not invited to try again.
    if against := objections(agent, request):
        return Ruling("refuse", *against)
    if request.count("confidencePercent") < MINIMUM_CONFIDENCE_PERCENT:
        return Ruling("clarify", Reason("v1:vac/unclear", "The request may have been misheard.", "parse:unsure"))
    if missing := request.texts("missing", []):
        gaps = [Reason("v1:vac/unclear", f"The request does not say {slot}.", f"missing:{slot}") for slot in missing]
        return Ruling("clarify", *gaps)
    if agent.flag("busy") and not request.flag("urgent"):
        return Ruling("defer", Reason("v1:vac/later", "The agent is busy, and this can wait.", "agent:busy"))
    if energy == 0:
        return Ruling("defer", Reason("v1:vac/later", "The agent must rest first.", "agent:exhausted"))
    if effort > energy:
        text = f"It takes {effort} energy and the agent has {energy}, so it offers a part."
        return Ruling("counter", Reason("v1:vac/smaller-offer", text, f"offered-effort:{energy}"))
    return Ruling("accept", Reason("v1:vac/agreed", "The request is clear and within reach.", f"effort:{effort}"))
