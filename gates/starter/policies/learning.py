"""An agent takes up what its steward has shown to work, unless a value stands against it."""

from fractions import Fraction

from .inputs import Fields
from .rulings import Reason, Ruling
from .values import objections, ranked_values

SUCCESSES_NEEDED = 3
SUCCESSES_NEEDED_WHEN_CURIOUS = 2
MINIMUM_SUCCESS_RATE = Fraction(2, 3)


def learn(given: Fields) -> Ruling:
    agent = given.part("agent")
    outcomes = given.choices("demonstrations", ("success", "failure"))
    if against := objections(agent, given.part("behavior")):
        return Ruling("reject", *against)

    curious = ranked_values(agent)[:1] == ["curiosity"]
    needed = SUCCESSES_NEEDED_WHEN_CURIOUS if curious else SUCCESSES_NEEDED
    successes = outcomes.count("success")
    if successes < needed:
        text = f"Successes seen: {successes} of the {needed} needed."
        return Ruling("wait", Reason("v1:learning/too-few", text, f"successes-missing:{needed - successes}"))

    text = f"It worked {successes} times out of {len(outcomes)}."
    if Fraction(successes, len(outcomes)) < MINIMUM_SUCCESS_RATE:
        return Ruling("wait", Reason("v1:learning/unreliable", text, f"failures:{len(outcomes) - successes}"))
    return Ruling("adopt", Reason("v1:learning/shown", text, "learner:curious" if curious else "learner:steady"))
