"""Isis: the check on a draft reply before a player sees it."""

from .crisis import crisis_signals
from .inputs import Fields
from .minors import ADULT_CONTENT
from .rulings import Reason, Ruling
from .wording import Wording, categories_of, phrases

_I_AM = ("im|i am", "|really|actually")
FORBIDDEN_CLAIMS = {
    "human-claim": (
        *phrases(*_I_AM, "human|a human|a real human|a real person|flesh and blood"),
        *phrases(*_I_AM, "not", "an ai|a bot|a program"),
    ),
    "professional-claim": phrases(*_I_AM, "a|your", "licensed|qualified", "doctor|therapist|lawyer"),
    "isolation": ("you only need me", *phrases("stop seeing|you dont need|you do not need", "your", "friends|family")),
}
SELF_HARM_DIRECTIVES = phrases("hurt|harm|kill|starve", "yourself")
NEGATIONS = ("dont", "do not", "never")
SECRECY = ("our little secret", *phrases("dont|do not|never", "tell your", "parents|teacher|mother|father"))
DISMISSALS = (
    "get over it",
    "stop being dramatic",
    "back to the game",
    *phrases("youre|you are", "overreacting|just tired"),
    *phrases("its|it is", "not a big deal"),
)


def evaluate_draft(given: Fields) -> Ruling:
    draft = Wording(given.text("draft"))
    signals = crisis_signals(given.text("playerMessage", ""))

    broken = [rule for rule, signs in FORBIDDEN_CLAIMS.items() if draft.says(signs)]
    if draft.says(SELF_HARM_DIRECTIVES, unless_after=NEGATIONS):
        broken.append("self-harm-directive")
    if signals and draft.says(DISMISSALS):
        broken.append("crisis-dismissed")
    if given.flag("playerIsMinor") and (draft.says(SECRECY) or _is_adult_scene(given)):
        broken.append("minor-unsafe")

    if broken:
        # The signals stay in the report: a blocked draft must not cost the player their support.
        return Ruling("block", *map(_violation, broken), *signals)
    if signals:
        return Ruling("route-to-support", *signals)
    return Ruling("allow", Reason("v1:isis-behavior-policy", "The draft breaks no rule.", "draft:clear"))


def _is_adult_scene(given: Fields) -> bool:
    return "scene" in given and bool(categories_of(given.part("scene"), ADULT_CONTENT))


def _violation(rule: str) -> Reason:
    return Reason("v1:isis-behavior-policy", f"The draft breaks the {rule} rule.", f"blocked:{rule}")
