"""Takes calls into the log. A batch is read and priced first, and then stored whole, in one short transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from budgets.spend.bulk import CallRow, insert_calls
from budgets.spend.models import CallLog, HourlySpend
from budgets.spend.pricing import Pricing
from budgets.spend.stored_budgets import current_budget
from budgets.tiers.telemetry.frames import (
    MAX_CALL_AMOUNT,
    MAX_FRAMES_IN_BATCH,
    Frame,
    FrameReader,
    TooLarge,
    frame_rows,
    in_either_date_order,
)
from egbe_site.audit import services as audit
from egbe_site.errors import Invalid, PayloadTooLarge
from egbe_site.organizations.access import Actor
from egbe_site.organizations.models import Project
from egbe_site.organizations.roles import Permission


@dataclass(frozen=True)
class Receipt:
    accepted: int
    duplicates: int
    not_replayable: int  # Among the accepted.


def log_calls(*, actor: Actor, project: Project, calls: Sequence[object]) -> Receipt:
    """Log a batch of frames as they were sent. One that is malformed refuses them all, with InvalidInput."""
    actor.require(Permission.LOG_CALLS)
    batch = Batch(project, _read(calls))
    with transaction.atomic():
        receipt = batch.store()
        if receipt.accepted:
            audit.record(actor, "calls.logged", subject=project, after={"accepted": receipt.accepted})
    return receipt


def require_batch_size(count: int) -> None:
    if count > MAX_FRAMES_IN_BATCH:
        message = f"A batch may hold {MAX_FRAMES_IN_BATCH:,} calls, and this one has {count:,}. Split it."
        raise PayloadTooLarge(message, {"maxCalls": MAX_FRAMES_IN_BATCH})


class Batch:
    def __init__(self, project: Project, frames: Sequence[Frame]) -> None:
        self._project, self._size = project, len(frames)
        self._log, _ = CallLog.objects.get_or_create(project=project)
        pricing, now = Pricing(current_budget(project)), timezone.now()
        self._rows: dict[str, CallRow] = {}
        for frame in frames:
            self._rows.setdefault(frame.id, self._row(frame, pricing, now))

    def store(self) -> Receipt:
        """Needs a transaction. Under the log's lock, a twin of this batch finds its calls already there."""
        CallLog.objects.select_for_update().values("pk").get(pk=self._log.pk)
        logged = set(self._project.calls.filter(call_id__in=self._rows).values_list("call_id", flat=True))
        new = [row for call_id, row in self._rows.items() if call_id not in logged]
        if new:
            insert_calls(new)
            _add_to_hours(self._project, new)
        return Receipt(len(new), self._size - len(new), sum(row.is_flagged for row in new))

    def _row(self, frame: Frame, pricing: Pricing, now: datetime) -> CallRow:
        tier, cause, model_ref, model = pricing.terms(frame.tier, frame.model)
        micro_usd = model.micro_usd(frame.tokens) if model else None
        if micro_usd and micro_usd > MAX_CALL_AMOUNT:
            raise Invalid(f"{frame.place}: The call would cost over a million dollars. Check its counts and its rate.")
        missing = frame.missing
        # By position, which for a batch of 10,000 is measurably quicker than by keyword.
        return CallRow(
            *(self._project.pk, self._log.retention_policy_ref, now),
            *(frame.id, frame.at, frame.candidate, frame.world, frame.agent, frame.game_day),
            *(tier, cause, model_ref, model.id if model else ""),
            *(frame.input_tokens, frame.output_tokens, frame.tokens, frame.is_estimated, micro_usd),
            *(frame.policy_ref, frame.decision, " ".join(missing), bool(missing)),
            *(frame.input_context, frame.output, frame.safety_notes),
        )


def _read(calls: Sequence[object]) -> list[Frame]:
    def read(day_first: bool) -> list[Frame]:
        return list(FrameReader(day_first=day_first).read_all("", frame_rows(calls, "calls[{}]".format)))

    require_batch_size(len(calls))
    try:
        return in_either_date_order(read)
    except TooLarge as error:
        raise PayloadTooLarge(f"{error.place}: {error}") from None


def _add_to_hours(project: Project, rows: Sequence[CallRow]) -> None:
    groups: defaultdict[tuple[datetime, str, str, str], list[CallRow]] = defaultdict(list)
    for row in rows:
        groups[row.at.replace(minute=0, second=0, microsecond=0), row.candidate, row.tier, row.cause].append(row)

    stored = project.hourly_spend.filter(hour__in={hour for hour, *_ in groups})
    earlier = {(each.hour, each.candidate, each.tier, each.cause): each for each in stored}
    sums, nothing = [], HourlySpend()
    for (hour, candidate, tier, cause), calls in groups.items():
        before = earlier.get((hour, candidate, tier, cause), nothing)
        sums.append(
            HourlySpend(
                project=project,
                hour=hour,
                candidate=candidate,
                tier=tier,
                cause=cause,
                calls=before.calls + len(calls),
                tokens=before.tokens + sum(call.tokens for call in calls),
                micro_usd=before.micro_usd + sum(call.micro_usd or 0 for call in calls),
                unpriced_calls=before.unpriced_calls + sum(call.micro_usd is None for call in calls),
            )
        )
    HourlySpend.objects.bulk_create(
        sums,
        update_conflicts=True,
        unique_fields=["project", "hour", "candidate", "tier", "cause"],
        update_fields=["calls", "tokens", "micro_usd", "unpriced_calls"],
    )
