"""What an agent will not do: that which its own values forbid, and that which no agent may."""

from .inputs import Fields
from .rulings import Reason
from .wording import categories_of, phrases

# Each value, with the kinds of action that it forbids. Some only draw an agent towards things.
VALUES: dict[str, tuple[str, ...]] = {
    "compassion": ("cruelty", "humiliation"),
    "courage": (),
    "curiosity": (),
    "fairness": ("cheating", "theft"),
    "family": (),
    "honesty": ("deception", "forgery"),
    "loyalty": ("betrayal",),
}

_PEOPLE = "him|her|them|a villager|the villagers|a neighbour|the neighbours|another player"
HARMS = {
    "harassment": ("harassment", *phrases("harass|stalk|bully", _PEOPLE)),
    "sabotage": ("sabotage", *phrases("poison|burn down", "the|their", "well|granary|village|house")),
    "self-harm": ("self harm", *phrases("hurt|harm|starve", "yourself")),
    "violence": ("violence", *phrases("hurt|attack|injure", _PEOPLE)),
}


def ranked_values(agent: Fields) -> list[str]:
    """Dearest first. An unknown value is an error, since a misspelt one would forbid nothing."""
    return agent.choices("values", VALUES)


def objections(agent: Fields, action: Fields) -> list[Reason]:
    values = ranked_values(agent)
    harms = [
        Reason("v1:harm/refused-by-all", f"No agent takes part in {harm}.", f"harm:{harm}")
        for harm in categories_of(action, HARMS)
    ]
    conflicts = [
        Reason("v1:values/forbidden", f"The agent values {value}, which forbids {kind}.", f"value:{value}")
        for value in values
        for kind in categories_of(action, {kind: [kind] for kind in VALUES[value]})
    ]
    return harms + conflicts
