"""Django on a throwaway PostgreSQL, which commits durably as a real one does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gates.cli.django_site import load_django
from tests.support.backends import running_postgres

if TYPE_CHECKING:
    from egbe_site.organizations.access import Actor

ORGANIZATION = "benchmark"


@contextmanager
def django_on_postgres(folder: Path) -> Iterator[Any]:
    """Once in a process. Gives the database server."""
    with running_postgres(durable=True) as postgres:
        os.environ |= {"DATABASE_URL": f"{postgres.url}/postgres", "EGBE_HOME": str(folder / "home"), "REDIS_URL": ""}
        load_django()
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        yield postgres


def new_engineer(org: str = ORGANIZATION) -> "tuple[Actor, str]":
    """An engineer and their key, in an organization whose cap is out of the way."""
    from budgets.results.cap import change_limit
    from budgets.results.models import MAX_LIMIT
    from egbe_site.members.operator import add_user
    from egbe_site.organizations.access import Actor

    added = add_user(email=f"engineer@{org}.example.com", org=org, role="engineer", with_key=True)
    operator = Actor.operator(added.membership.organization)
    change_limit(actor=operator, limit=MAX_LIMIT, expected_revision=1, reason="A benchmark")
    return Actor.of(added.membership), added.api_key or ""
