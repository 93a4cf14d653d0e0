"""The last step before the network, under an SDK's HTTP client."""

import ssl
import time
from collections.abc import Callable, Mapping
from functools import cache

import httpx2

MAX_RESPONSE_BYTES = 8_000_000
# The SDKs add headers from variables such as OPENAI_ORG_ID, which were not meant for this provider.
PASSED_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version")


class Checkpoint(httpx2.BaseTransport):
    """Sends a request only once `admit` has seen it and not raised, and keeps what came of it.

    Each request has a connection of its own: a reused one that had gone stale would leave a liability unknown.
    """

    def __init__(self, admit: Callable[[httpx2.Request], None], timeout: float) -> None:
        self._admit = admit
        self._timeout = timeout
        self.credentials: Mapping[str, str] = {}
        self.response: httpx2.Response | None = None
        self.error: Exception | None = None

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            outgoing = httpx2.Request(
                request.method,
                request.url,
                headers={**{k: v for k, v in request.headers.items() if k in PASSED_HEADERS}, **self.credentials},
                content=request.read(),
                extensions={"timeout": httpx2.Timeout(self._timeout).as_dict()},
            )
            with httpx2.HTTPTransport(verify=_tls()) as network:
                self._admit(outgoing)
                deadline = time.monotonic() + self._timeout
                self.response = _read(network.handle_request(outgoing), deadline)
        except Exception as error:
            self.error = error  # As it is: each SDK would wrap it in its own way.
            raise
        return self.response


def _read(response: httpx2.Response, deadline: float) -> httpx2.Response:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            raise httpx2.ReadError(f"The answer is longer than {MAX_RESPONSE_BYTES:,} bytes.")
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("The answer came too slowly.")
    headers = {name: response.headers[name] for name in ("retry-after",) if response.headers.get(name, "").isdecimal()}
    return httpx2.Response(response.status_code, headers=headers, content=bytes(body))


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
