"""Portable runs that have stopped sending."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from budgets.results import holds
from gates.runs.models import ACTIVE, RunStatus, Shard
from gates.runs.recording import end_run, lock_run_to_end


def silence_limit() -> timedelta:
    """How long a portable run may send nothing before its outcome is unknown."""
    return timedelta(seconds=2 * settings.EGBE_LEASE_SECONDS)


def mark_silent_runs() -> None:
    """Their holds stay reserved until a late upload or an admin says what became of them."""
    silent = Shard.objects.filter(portable=True, done=False, run__status__in=ACTIVE, leased_until__lt=timezone.now())
    for shard in silent.select_related("run__project__organization", "run__gate"):
        with transaction.atomic():
            run = lock_run_to_end(shard.run)
            if silent.filter(pk=shard.pk).exists():
                end_run(run, RunStatus.UNKNOWN)
                if run.hold:
                    holds.mark_unknown(run.hold)
