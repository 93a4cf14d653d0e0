"""How long a call's texts are kept. The period runs from when the call was logged, and its figures stay for good."""

from django.db import transaction

from budgets.spend.models import MAX_RETENTION_DAYS, Call, CallLog
from budgets.tiers.telemetry.frames import MAX_ID_LENGTH
from egbe_site.audit import services as audit
from egbe_site.errors import Invalid
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.models import Project
from egbe_site.organizations.roles import Permission

CALLS_CLEARED_AT_ONCE = 2000


def log_of(project: Project) -> CallLog:
    return CallLog.objects.filter(project=project).first() or CallLog(project=project)


@transaction.atomic
def change_retention(
    *, actor: Actor, project: Project, retention_days: int, retention_policy_ref: str | None = None
) -> CallLog:
    """The period applies to every call. Each call keeps the policy ref under which it was logged."""
    lock_and_require(actor, Permission.ADMINISTER)
    log, _ = CallLog.objects.get_or_create(project=project)
    policy_ref = log.retention_policy_ref if retention_policy_ref is None else retention_policy_ref.strip()
    if not 1 <= retention_days <= MAX_RETENTION_DAYS:
        raise Invalid(f"Texts can be kept for 1 to {MAX_RETENTION_DAYS:,} days.")
    if not 0 < len(policy_ref) <= MAX_ID_LENGTH:
        raise Invalid(f"Name the retention policy, in at most {MAX_ID_LENGTH} characters.")

    before = _policy(log)
    log.retention_days, log.retention_policy_ref = retention_days, policy_ref
    if _policy(log) != before:
        log.save(update_fields=["retention_days", "retention_policy_ref"])
        audit.record(actor, "calls.retention_changed", subject=project, before=before, after=_policy(log))
    return log


def clear_expired_texts() -> None:
    """A few at a time, so that SQLite's other writers get their turn."""
    cleared = {"is_cleared": True, **dict.fromkeys(Call.TEXTS, "")}
    for log in CallLog.objects.all():
        expired = Call.objects.filter(project=log.project_id, is_cleared=False)
        while ids := list(
            expired.filter(logged_at__lt=log.retained_since).values_list("pk", flat=True)[:CALLS_CLEARED_AT_ONCE]
        ):
            Call.objects.filter(pk__in=ids).update(**cleared)
            log.refresh_from_db()  # An admin who shortened the period by mistake may have just put it back.


def _policy(log: CallLog) -> dict[str, object]:
    return {"retentionDays": log.retention_days, "retentionPolicyRef": log.retention_policy_ref}
