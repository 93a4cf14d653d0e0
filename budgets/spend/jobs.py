"""A worker's hold on a simulation or a survey. Either only reads, so doing one twice does no harm."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Q, QuerySet
from django.utils import timezone

from budgets.spend.models import Job, JobStatus

JobT = TypeVar("JobT", bound=Job)


def claimable(jobs: QuerySet[JobT]) -> QuerySet[JobT]:
    return jobs.filter(Q(status=JobStatus.QUEUED) | Q(status=JobStatus.RUNNING, leased_until__lt=timezone.now()))


def work_on(jobs: QuerySet[JobT], work_out: Callable[[JobT], Any], *, lease_seconds: int) -> None:
    """Claim the first of `jobs` that nobody holds, and store its figures unless the lease has passed to another."""
    if (job := claimable(jobs).first()) is None:
        return
    lease = {"claims": job.claims + 1, "leased_until": timezone.now() + timedelta(seconds=lease_seconds)}
    if not claimable(jobs).filter(pk=job.pk, claims=job.claims).update(status=JobStatus.RUNNING, **lease):
        return

    ours = jobs.filter(pk=job.pk, claims=job.claims + 1)
    try:
        figures = work_out(job)
    except SystemExit:  # This worker is being stopped.
        ours.update(status=JobStatus.QUEUED)
        raise
    except Exception:
        ours.update(status=JobStatus.ERROR, ended_at=timezone.now())
        raise
    ours.update(status=JobStatus.FINISHED, figures=figures, ended_at=timezone.now())
