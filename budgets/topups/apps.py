from django.apps import AppConfig
from django.core import checks


class TopUpsConfig(AppConfig):
    name = "budgets.topups"

    def ready(self) -> None:
        from budgets.topups.checks import check_payment_settings  # It imports models.

        checks.register(check_payment_settings)
