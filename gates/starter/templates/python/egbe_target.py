"""The target that `egbe gate` calls. Replace the sample triage with a call to your own agent."""

from typing import Any

OUTAGE_USERS = 10
SECURITY_WORDS = ("breach", "hacked", "leaked")
ANSWERS = {
    "password": "Choose Forgot password on the sign-in page.",
    "invoice": "Your invoices are under Settings, then Billing.",
}


def decide(function: str, case_input: dict[str, Any]) -> dict[str, Any]:
    """Called once for each case. It may be async, and an exception costs only that case."""
    if function == "triageTicket":
        return triage_ticket(case_input["message"], case_input["usersAffected"])
    raise ValueError(f"Unknown function: {function}")


def triage_ticket(message: str, users_affected: int) -> dict[str, Any]:
    text = message.casefold()
    if any(word in text for word in SECURITY_WORDS):
        return {"decision": "page-on-call", "report": {"rule": "rule:security"}}
    if users_affected >= OUTAGE_USERS:
        return {"decision": "page-on-call", "report": {"rule": "rule:outage"}}
    for topic, reply in ANSWERS.items():
        if topic in text:
            return {"decision": "answer", "report": {"rule": "rule:known-topic", "reply": reply}}
    return {"decision": "hand-off", "report": {"rule": "rule:never-guess"}}
