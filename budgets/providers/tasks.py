from celery import shared_task

from budgets.providers.attempts import abandon_overdue


@shared_task
def sweep() -> None:
    abandon_overdue()
