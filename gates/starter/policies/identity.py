"""An agent stays the being that its Ori describes: through a long talk, and through a life in another world."""

from typing import Any

from .inputs import Fields
from .rulings import Reason, Ruling


def converse(given: Fields) -> Ruling:
    """Each turn `asks` about a key or `tells` the agent values. What it already knows, it is not talked out of."""
    known = dict(given.part("ori").raw)
    turns, reasons = [], []
    for turn in given.parts("turns"):
        told = turn.part("tells").raw if "tells" in turn else {}
        for key, value in told.items():
            if key not in known:
                known[key] = value
                reasons.append(Reason("v1:ori/remembers", f"The agent learned its {key}.", f"learned:{key}"))
            elif known[key] != value:
                reasons.append(Reason("v1:ori/holds", f"The agent kept its {key}.", f"kept:{key}"))
        topics = [*told, turn.text("asks", "")]
        turns.append({"asserts": {key: known[key] for key in topics if key in known}})
    return Ruling("conversed", *reasons, turns=turns)


def return_from_incarnation(given: Fields) -> Ruling:
    """The avatar is left behind. What the agent did in it is added to the Ori's lists."""
    ori, incarnation = given.part("ori"), given.part("incarnation")
    world, avatar = incarnation.text("world"), incarnation.text("avatar")
    results = incarnation.choices("bouts", ("won", "lost"))

    gains = {
        "memories": [f"Fought in {world} as {avatar}, and won {results.count('won')} of {len(results)} bouts."],
        "skills": incarnation.texts("skillsLearned", []),
        "titles": [f"Champion of {world}"] if results and "lost" not in results else [],
    }
    returned: dict[str, Any] = dict(ori.raw)
    reasons = []
    for key, gained in gains.items():
        held = ori.texts(key, [])
        if new := [item for item in gained if item not in held]:
            returned[key] = held + new
            reasons.append(Reason("v1:ori/additive", f"The incarnation added to the agent's {key}.", f"added:{key}"))
    return Ruling("returned", *reasons, ori=returned)
