"""An agent that returns to Clotho is in the state that its off-screen life led to."""

from collections import Counter
from dataclasses import dataclass

from .inputs import Fields
from .rulings import Reason, Ruling

OFF_SCREEN_TIERS = ("lachesis", "atropos")
EVENT_TYPES = ("move", "earn", "spend", "gain", "lose", "befriend")


@dataclass
class State:
    place: str
    coins: int
    items: Counter[str]
    friends: set[str]

    @classmethod
    def read(cls, state: Fields) -> "State":
        items, friends = state.texts("items", []), state.texts("friends", [])
        return cls(state.text("place"), state.count("coins", 0), Counter(items), set(friends))

    def live_through(self, event: Fields) -> None:
        match event.choice("type", EVENT_TYPES):
            case "move":
                self.place = event.text("to")
            case "earn":
                self.coins += event.count("coins")
            case "spend":
                self.coins -= event.count("coins")
            case "gain":
                self.items[event.text("item")] += 1
            case "lose":
                self.items[event.text("item")] -= 1
            case "befriend":
                self.friends.add(event.text("who"))

    @property
    def is_possible(self) -> bool:
        return self.coins >= 0 and not -self.items


def resume_focus(given: Fields) -> Ruling:
    state, resumed = State.read(given.part("before")), State.read(given.part("resumed"))
    tier = given.choice("tier", OFF_SCREEN_TIERS)
    events = sorted(given.parts("events"), key=lambda event: event.count("hour"))

    for event in events:
        state.live_through(event)
        if not state.is_possible:
            text = f"At hour {event.count('hour')} the agent parts with something that it does not have."
            return Ruling("discontinuous", Reason("v1:continuity/impossible-event", text, f"broken-at:{tier}"))

    gaps = [
        Reason("v1:continuity/unexplained-state", f"The events do not explain the agent's {name}.", f"gap:{name}")
        for name, lived in vars(state).items()
        if lived != getattr(resumed, name)
    ]
    if gaps:
        return Ruling("discontinuous", *gaps, eventsReplayed=len(events))
    follows = Reason("v1:continuity/follows", "The state follows from the events.", f"resumed-from:{tier}")
    return Ruling("continuous", follows, eventsReplayed=len(events))
