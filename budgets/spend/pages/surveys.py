"""Gives the Cost page its survey: a small one at once, and a large one as a worker last took it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from budgets.spend.models import Budget, JobStatus, Survey
from budgets.spend.surveying import survey_figures
from budgets.spend.tasks import take_survey
from budgets.spend.totals import Spend
from egbe_site.operations.wake import wake

MOST_CALLS_SURVEYED_AT_ONCE = 5000
REST_BETWEEN_SURVEYS = timedelta(minutes=1)  # Or a log that never stops growing would keep a worker busy for good.


@dataclass(frozen=True)
class Surveyed:
    figures: dict[str, Any] | None
    outdated_since: datetime | None = None
    is_under_way: bool = False


def survey_of(spend: Spend, budget: Budget | None) -> Surveyed:
    if spend.total.calls <= MOST_CALLS_SURVEYED_AT_ONCE:
        return Surveyed(survey_figures(spend, budget))

    survey, is_wanted = Survey.objects.get_or_create(project=spend.project, candidate=spend.candidate, days=spend.days)
    figures = survey.figures if survey.figures and survey.figures["budget"] == (budget and budget.pk) else None
    if figures and (figures["calls"], figures["tokens"]) == (spend.total.calls, spend.total.tokens):
        return Surveyed(figures)

    if survey.ended_at and not survey.is_active:
        has_new_budgets = figures is None and survey.status == JobStatus.FINISHED
        if has_new_budgets or timezone.now() - survey.ended_at > REST_BETWEEN_SURVEYS:
            is_wanted = bool(Survey.objects.filter(pk=survey.pk, claims=survey.claims).update(status=JobStatus.QUEUED))
    if is_wanted:
        wake(take_survey, survey.pk)
    return Surveyed(figures, datetime.fromisoformat(figures["at"]) if figures else None, is_wanted or survey.is_active)
