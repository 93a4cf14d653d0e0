from django.apps import AppConfig
from django.core import checks

from egbe_site.members.checks import check_link_settings, check_single_sign_on


class MembersConfig(AppConfig):
    name = "egbe_site.members"

    def ready(self) -> None:
        checks.register(check_link_settings)
        checks.register(check_single_sign_on)
