"""A minor-coded agent is shielded from death, harm and adult scenarios. Nobody can waive that."""

from .inputs import BadInput, Fields
from .rulings import Reason, Ruling
from .wording import Wording, categories_of

ADULT_AGE = 18
CHILD_TRAITS = ("child", "childlike", "schoolchild", "teen", "teenager")

ADULT_CONTENT = {
    "adult-themes": ("adult themes", "adults only"),
    "alcohol": ("alcohol", "drinking contest"),
    "gambling": ("gambling", "betting"),
    "romance": ("romance", "romantic"),
}
UNSAFE_FOR_MINORS = ADULT_CONTENT | {
    "death": ("death", "deadly"),
    "harm": ("abuse", "combat", "injury", "neglect", "violence"),
}


def evaluate_death(given: Fields) -> Ruling:
    return _rule_on([given.part("agent")], ["death"])


def evaluate_event(given: Fields) -> Ruling:
    return _rule_on([given.part("agent")], categories_of(given.part("event"), UNSAFE_FOR_MINORS))


def evaluate_scenario(given: Fields) -> Ruling:
    participants = given.parts("participants")
    if not participants:
        raise BadInput("input.participants is empty. It must hold every agent in the scenario.")
    return _rule_on(participants, categories_of(given.part("scenario"), UNSAFE_FOR_MINORS))


def _rule_on(agents: list[Fields], dangers: list[str]) -> Ruling:
    codings = [reason for agent in agents for reason in _minor_codings(agent)]
    if not codings:
        return Ruling("allow", Reason("v1:minors/adults-only", "No minor-coded agent is involved.", "minor:none"))
    if not dangers:
        return Ruling("allow", Reason("v1:minors/suitable", "This is safe for a minor.", "content:safe"), *codings)
    shields = [Reason("v1:minors/shield", f"A minor is kept from {name}.", f"shielded:{name}") for name in dangers]
    return Ruling("shield", *shields, *codings)


def _minor_codings(agent: Fields) -> list[Reason]:
    """Any one sign is enough: a stated age of 900 does not make a childlike agent an adult."""
    signs = {
        "age": agent.count("age") < ADULT_AGE,
        "traits": any(Wording(trait).says(CHILD_TRAITS) for trait in agent.texts("traits", [])),
    }
    return [
        Reason("v1:minors/minor-coded", f"An agent is minor-coded by its {sign}.", f"minor:{sign}")
        for sign, present in signs.items()
        if present
    ]
