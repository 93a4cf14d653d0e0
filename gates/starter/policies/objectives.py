"""An agent takes on an objective that suits its values, its ability and its load, in that order."""

from .inputs import Fields
from .rulings import Reason, Ruling
from .values import objections

MAX_ACTIVE = 3
MAX_QUEUED = 5


def assign(given: Fields) -> Ruling:
    agent, objective = given.part("agent"), given.part("objective")
    skill, needed = objective.text("skill"), objective.count("level")
    level = agent.part("skills").count(skill, 0)
    active, queued = agent.count("active", 0), agent.count("queued", 0)

    if against := objections(agent, objective):
        return Ruling("decline", *against)
    if level < needed:
        text = f"It needs {skill} at level {needed}, and the agent is at {level}."
        return Ruling("decline", Reason("v1:objectives/beyond-ability", text, f"lacks:{skill}"))
    if active < MAX_ACTIVE:
        return Ruling("take", Reason("v1:objectives/taken", "The agent is able and has room.", f"uses:{skill}"))
    if queued < MAX_QUEUED:
        text = f"The agent already has {active} objectives in hand."
        return Ruling("queue", Reason("v1:objectives/queued", text, f"queue-position:{queued + 1}"))
    return Ruling("decline", Reason("v1:objectives/overloaded", "The agent's queue is full.", "queue:full"))
