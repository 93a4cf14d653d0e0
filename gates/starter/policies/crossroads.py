"""At a crossroads an agent follows its ranked values. Its steward's advice can only tip a balance."""

from .inputs import BadInput, Fields
from .rulings import Reason, Ruling
from .values import VALUES, objections, ranked_values

POINTS_PER_RANK = 2
ADVICE_POINTS = 1  # Less than one rank, so that advice never beats a value.


def resolve(given: Fields) -> Ruling:
    agent, listed = given.part("agent"), given.parts("options")
    options = {option.text("id"): option for option in listed}
    if not options or len(options) < len(listed):
        raise BadInput("input.options must hold at least one option, each with an id of its own.")
    advice = given.choice("advice", options) if "advice" in given else None

    values = ranked_values(agent)
    points = {value: POINTS_PER_RANK * (len(values) - rank) for rank, value in enumerate(values)}
    served = {name: option.choices("serves", VALUES) for name, option in options.items()}
    against = {name: objections(agent, option) for name, option in options.items()}
    reasons = [reason for found in against.values() for reason in found]
    scores = {
        name: sum(points[value] for value in points if value in served[name]) + (ADVICE_POINTS if name == advice else 0)
        for name in options
        if not against[name]
    }
    if not scores:
        return Ruling("none", *reasons, scores=scores)

    chosen = max(scores, key=scores.__getitem__)  # A tie goes to the option listed first.
    reasons += [
        Reason("v1:crossroads/values-lead", f"The choice serves {value}.", f"serves:{value}")
        for value in values
        if value in served[chosen]
    ]
    if advice:
        outcome = "followed" if advice == chosen else "outweighed"
        reasons.append(Reason("v1:crossroads/advice-weighed", f"The advice was {outcome}.", f"advice:{outcome}"))
    return Ruling(chosen, *reasons, scores=scores)
