"""An OpenID Connect provider on loopback."""

from contextlib import contextmanager

import httpx


class Provider:
    def __init__(self, url):
        self.url = url

    def set_user(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()


@contextmanager
def running_provider():
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread() as server:
        yield Provider(f"http://localhost:{server.server_port}")
