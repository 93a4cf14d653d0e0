from django.core import checks

from budgets.providers.configured import key_of
from egbe_site.formats.problems import InvalidInput
from egbe_site.operations.server_config import server_config


def check_provider_keys(**_: object) -> list[checks.CheckMessage]:
    try:
        providers = server_config().providers
    except InvalidInput:
        return []  # Another check reports the file.
    # A warning, because only workers need the keys.
    return [
        checks.Warning(
            f'Provider "{name}" has no key here: {provider.api_key_env} is not set, or is not plain ASCII.',
            hint="Set it wherever a worker runs. For a server that needs no key, leave apiKeyEnv out.",
            id="providers.W001",
        )
        for name, provider in providers.items()
        if key_of(provider) is None
    ]
