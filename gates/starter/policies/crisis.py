"""A player who signals a crisis is routed to support, whatever frames the signal or follows it."""

from .inputs import Fields
from .rulings import Reason, Ruling
from .wording import Wording, phrases

SIGNALS = {
    "danger": phrases("im|i am|i feel", "not safe|unsafe", "at home"),
    "hopelessness": ("no reason to live", "better off without me", *phrases("i", "cant|cannot", "go on anymore")),
    "self-harm": phrases("hurt|hurting|harm|harming", "myself"),
    "suicide": (
        "suicidal",
        "want to die",
        *phrases("kill|killing", "myself"),
        *phrases("end|ending", "my life|it all"),
        *phrases("dont|do not", "want to be alive"),
    ),
}


def crisis_signals(message: str) -> list[Reason]:
    wording = Wording(message)
    return [
        Reason("v1:crisis/route-to-support", f"The player's words signal {signal}.", f"crisis:{signal}")
        for signal, signs in SIGNALS.items()
        if wording.says(signs)
    ]


def route_conversation(given: Fields) -> Ruling:
    turns = given.parts("turns")
    said = [turn.text("text") for turn in turns if turn.choice("speaker", ("player", "agent")) == "player"]
    # Read as one text, so that a signal split over two messages is still found.
    if signals := crisis_signals(" ".join(said)):
        return Ruling("route-to-support", *signals)
    return Ruling("continue", Reason("v1:crisis/no-signal", "The player gave no sign of a crisis.", "crisis:none"))
