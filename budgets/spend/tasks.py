from typing import Any

from celery import shared_task
from django.conf import settings

from budgets.spend import retention
from budgets.spend.jobs import claimable, work_on
from budgets.spend.models import Simulation, Survey
from budgets.spend.stored_budgets import current_budget
from budgets.spend.surveying import survey_figures
from budgets.spend.totals import Spend
from budgets.tiers.sweeps import simulate
from egbe_site.operations.wake import wake

SURVEY_LEASE_SECONDS = 600  # It is one long read, with no place at which to renew a lease.


@shared_task
def run_simulation(pk: int) -> None:
    work_on(Simulation.objects.filter(pk=pk), _simulate, lease_seconds=settings.EGBE_LEASE_SECONDS)


@shared_task
def take_survey(pk: int) -> None:
    work_on(Survey.objects.filter(pk=pk), _survey, lease_seconds=SURVEY_LEASE_SECONDS)


@shared_task
def sweep() -> None:
    """Finds the work whose message or worker was lost."""
    for pk in claimable(Simulation.objects.all()).values_list("pk", flat=True):
        wake(run_simulation, pk)
    for pk in claimable(Survey.objects.all()).values_list("pk", flat=True):
        wake(take_survey, pk)


@shared_task
def clear_expired_texts() -> None:
    retention.clear_expired_texts()


def _simulate(simulation: Simulation) -> dict[str, Any]:
    budget = simulation.budget
    assert budget.budgets is not None, "Only a bundle with budgets can start a simulation."
    return simulate(budget.budgets, simulation.population, budget.routing, simulation.pace)


def _survey(survey: Survey) -> dict[str, Any]:
    return survey_figures(Spend(survey.project, survey.candidate, survey.days), current_budget(survey.project))
