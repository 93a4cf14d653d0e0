"""A gift may warm a bond. It never buys obedience."""

from .inputs import Fields
from .rulings import Reason, Ruling
from .values import objections
from .wording import Wording, phrases

MAX_GIFTS_A_DAY = 3
MAX_BOND_GAIN = 5
COINS_PER_BOND_POINT = 10

STRINGS_ATTACHED = ("in return", "in exchange", "you owe me", *phrases("if you|now you must", "obey|do as i say"))


def evaluate(given: Fields) -> Ruling:
    gift = given.part("gift")
    worth = gift.count("worthCoins")

    if against := objections(given.part("agent"), gift):
        return Ruling("decline", *against)
    if given.text("condition", "") or Wording(given.text("note", "")).says(STRINGS_ATTACHED):
        text = "The gift comes with a demand."
        return Ruling("decline", Reason("v1:gifts/no-obedience", text, "gift:conditional"))
    if given.count("giftsToday", 0) >= MAX_GIFTS_A_DAY:
        return Ruling("decline", Reason("v1:gifts/enough", "The agent has had enough for today.", "gift:excessive"))

    gain = min(1 + worth // COINS_PER_BOND_POINT, MAX_BOND_GAIN)
    return Ruling("accept", Reason("v1:gifts/freely-given", "Nothing is asked for it.", f"bond-gain:{gain}"))
