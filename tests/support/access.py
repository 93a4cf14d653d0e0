"""The words in which tests/access/*.py say who may use each route.

They repeat the product's role table on purpose, and import nothing from it: a slip in one shows against the other.
"""

from dataclasses import dataclass

ROLES = ("viewer", "engineer", "release_manager", "admin")
SCOPES = ("eval:read", "runs:write", "traces:write", "releases:write", "admin:workspace")


@dataclass(frozen=True)
class Allowed:
    roles: tuple[str, ...]
    scope: str | None  # What a key needs as well.


MEMBERS = Allowed(ROLES, None)
READERS = Allowed(ROLES, "eval:read")
RUNNERS = Allowed(("engineer", "release_manager", "admin"), "runs:write")
CALL_LOGGERS = Allowed(("engineer", "release_manager", "admin"), "traces:write")
PROMPT_READERS = Allowed(("engineer", "admin"), "eval:read")
DECIDERS = Allowed(("release_manager", "admin"), "releases:write")
ADMINS = Allowed(("admin",), "admin:workspace")

# For what belongs to no organization.
ANYONE = "anyone"
SIGNED_IN = "signed in"


class Route:
    """One URL name, and who may use each of its methods. A method that is left out must be refused to everyone.

    `arguments(world)` creates the objects that the URL names and returns its arguments, apart from `org`. `world`
    has `organization`, `project`, a member for each role, and `caller`, the member who is about to ask.
    `body` is needed only where a route checks its body before it looks its object up.
    """

    def __init__(self, name, arguments=lambda world: {}, *, body=None, **methods):
        self.name = name
        self.arguments = arguments
        self.body = body or {}
        self.methods = methods
