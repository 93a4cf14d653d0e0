from celery import shared_task


@shared_task
def sweep() -> None:
    pass


@shared_task
def clear_expired_texts() -> None:
    pass
