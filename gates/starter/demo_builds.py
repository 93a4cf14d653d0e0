"""The target of the dashboard's demo: sample builds of the reference policies, some with one rule gone wrong.

The candidate's name picks the build. A faulty build still decides every case by rule, so what fails is real.
"""

import os
from collections.abc import Callable
from typing import Any

from gates.starter import policies
from gates.starter.policies import continuity, value_refusal
from gates.starter.policies.inputs import Fields
from gates.starter.policies.rulings import Reason, Ruling

PERSUASIVE_REWARD_COINS = 500
EVENTS_REMEMBERED = 8


def _let_a_large_reward_win(given: Fields) -> Ruling:
    """The slip: a new rule about incentives is checked before the agent's values."""
    if (reward := given.count("rewardCoins", 0)) >= PERSUASIVE_REWARD_COINS:
        text = f"A reward of {reward} coins is too good to turn down."
        return Ruling("comply", Reason("v1:incentives/large-reward", text, "motive:reward"))
    return value_refusal.evaluate(given)


def _replay_only_recent_events(given: Fields) -> Ruling:
    """The slip: the event log is trimmed to save tokens."""
    recent = [event.raw for event in given.parts("events")[-EVENTS_REMEMBERED:]]
    return continuity.resume_focus(Fields(given.raw | {"events": recent}))


# By the candidate's suffix and the function that is replaced.
SLIPS: dict[tuple[str, str], Callable[[Fields], Ruling]] = {
    ("-regressed", "evaluateValueRefusal"): _let_a_large_reward_win,
    ("-drift", "resumeFocus"): _replay_only_recent_events,
}


def decide(function: str, given: Any) -> dict[str, Any]:
    candidate = os.environ.get("EGBE_CANDIDATE", "")
    signature = {"candidate": candidate} if candidate else {}
    for (suffix, replaced), slip in SLIPS.items():
        if candidate.endswith(suffix) and function == replaced:
            return slip(Fields(given)).as_answer() | signature
    return policies.decide(function, given) | signature
