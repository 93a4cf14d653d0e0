"""Where a webhook may point. It is asked when one is saved, and again before every request."""

import httpx

from egbe_site.formats.problems import InvalidInput
from egbe_site.operations.server_config import FILE_NAME, server_config


def objection_to(url: str) -> str | None:
    """Return why nothing may be sent to `url`. The message names only the host: the rest may be a secret."""
    try:
        parsed = httpx.URL(url)
        is_whole = parsed.scheme in ("http", "https") and parsed.host and " " not in url
    except (httpx.InvalidURL, UnicodeError):
        is_whole = False
    if not is_whole:
        return "Write a whole http or https URL, such as https://hooks.example.com/egbe."
    if parsed.userinfo:
        return "Leave the user name and password out of the URL. The receiver can check the signature instead."
    try:
        if server_config().allows(url):
            return None
    except InvalidInput:
        return f"The server's {FILE_NAME} is invalid, so no host is allowed. Ask the operator to mend it."
    return (
        f'"{parsed.netloc.decode()}" is not an allowed host. Ask the operator to add it to allowedHosts in {FILE_NAME}.'
    )
