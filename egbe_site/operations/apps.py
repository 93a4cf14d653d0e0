from importlib import import_module

from django.apps import AppConfig
from django.core import checks

from egbe_site.operations.checks import check_server_config, check_worker_settings


class OperationsConfig(AppConfig):
    name = "egbe_site.operations"

    def ready(self) -> None:
        checks.register(check_server_config)
        checks.register(check_worker_settings)
        # Not in egbe_site/__init__.py, as is the custom: the local gate imports that package and needs no Celery.
        import_module("egbe_site.celery")
