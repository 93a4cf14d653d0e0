from egbe_site.errors import Invalid

MAX_REASON_LENGTH = 1000


def clean_reason(reason: str) -> str:
    """Return an admin's reason as the audit log will keep it."""
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise Invalid(f"Give a reason, of at most {MAX_REASON_LENGTH:,} characters.")
    return reason
