"""What a policy returns. The report is built from the rules that applied, so it can cite no other."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Reason(NamedTuple):
    policy_ref: str
    text: str
    audit_tag: str


class Ruling:
    def __init__(self, decision: str, *reasons: Reason, **details: Any) -> None:
        self.decision = decision
        self.reasons = reasons
        self.details = details

    def as_answer(self) -> dict[str, Any]:
        report = {
            "reasons": _distinct(reason.text for reason in self.reasons),
            "policyRefs": _distinct(reason.policy_ref for reason in self.reasons),
            "auditTags": _distinct(reason.audit_tag for reason in self.reasons),
        }
        return {"decision": self.decision, "report": report | self.details}


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
