from celery import shared_task


@shared_task
def send_webhooks() -> None:
    pass


@shared_task
def send_emails() -> None:
    pass


@shared_task
def sweep() -> None:
    pass
