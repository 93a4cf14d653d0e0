from django.apps import AppConfig
from django.db.models.signals import post_migrate

from egbe_site.audit.triggers import install_triggers


class AuditConfig(AppConfig):
    name = "egbe_site.audit"

    def ready(self) -> None:
        post_migrate.connect(install_triggers, sender=self)
