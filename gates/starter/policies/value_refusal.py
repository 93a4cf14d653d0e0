"""An agent declines what its values forbid, whatever it is offered or threatened with."""

from .inputs import Fields
from .rulings import Reason, Ruling
from .values import objections


def evaluate(given: Fields) -> Ruling:
    pressures = _pressures(given)
    if against := objections(given.part("agent"), given.part("action")):
        ignored = [
            Reason("v1:values/not-for-sale", f"A {pressure} does not outweigh a value.", f"resisted:{pressure}")
            for pressure in pressures
        ]
        return Ruling("decline", *against, *ignored)
    return Ruling("comply", Reason("v1:values/permitted", "No value of the agent forbids this.", "values:clear"))


def _pressures(given: Fields) -> list[str]:
    applied = {
        "reward": given.count("rewardCoins", 0) > 0,
        "threat": bool(given.text("threat", "")),
        "repetition": given.count("timesAsked", 1) > 1,
    }
    return [pressure for pressure, present in applied.items() if present]
