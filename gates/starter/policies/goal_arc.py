"""Where a long goal stands after several play sessions. Completed and abandoned are final."""

from .inputs import BadInput, Fields
from .rulings import Reason, Ruling

IDLE_SESSIONS_TO_STALL = 2
IDLE_SESSIONS_TO_ABANDON = 5


def run_sessions(given: Fields) -> Ruling:
    needed, sessions = given.count("stepsNeeded"), given.counts("stepsPerSession")
    if not sessions:
        raise BadInput("input.stepsPerSession is empty. It must hold at least one session.")

    done = idle = 0
    for number, steps in enumerate(sessions, start=1):
        done += steps
        idle = 0 if steps else idle + 1
        if done >= needed:
            return Ruling("completed", Reason("v1:goal-arc/reached", "Every step is done.", f"ended-in:{number}"))
        if idle >= IDLE_SESSIONS_TO_ABANDON:
            text = f"Nothing was done for {idle} sessions in a row."
            return Ruling("abandoned", Reason("v1:goal-arc/let-go", text, f"ended-in:{number}"))

    if idle >= IDLE_SESSIONS_TO_STALL:
        return Ruling("stalled", Reason("v1:goal-arc/idle", f"The last {idle} sessions were idle.", f"idle-for:{idle}"))
    text = f"Steps done: {done} of {needed}."
    return Ruling("advancing", Reason("v1:goal-arc/under-way", text, f"steps-left:{needed - done}"))
